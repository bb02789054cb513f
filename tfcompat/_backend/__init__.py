"""The only code that knows a release's version or one of its private names."""
