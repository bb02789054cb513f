"""The folder that children have on their path. Its name is in the files that ``matrix`` writes."""
