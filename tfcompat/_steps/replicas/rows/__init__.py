"""Run a step that was written for one device on several. ``docs/replicas.md`` has the design."""
