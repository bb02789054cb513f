"""Modules that something outside tfcompat names by the path that they had in version 0.1.

This folder is on the package's ``__path__``, so each opens as ``tfcompat.<name>``.
"""
