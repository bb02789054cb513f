"""The module paths and names of an earlier release, served by what is installed today."""
