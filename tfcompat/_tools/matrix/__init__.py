"""The files that give the user's project a matrix of releases."""
