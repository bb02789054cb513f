"""All of ``behave_as``: an earlier release's names, meanings and random numbers."""
