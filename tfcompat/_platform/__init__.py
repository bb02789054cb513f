"""What each release can do, the means of patching it, and one adapter for each generation."""
