"""tfcompat beside plain and hand-tuned TensorFlow. ``docs/performance.md`` has the results."""
