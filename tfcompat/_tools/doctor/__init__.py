"""Try an environment out in a child process, and work out what mends it."""
