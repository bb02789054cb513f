"""List the names of the real releases, and find where each has gone: ``make names``."""
