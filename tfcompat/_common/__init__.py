"""The three small modules that every other part uses."""
