"""Sphinx's settings. ``make docs`` builds the site."""

import tfcompat

project, release = "tfcompat", tfcompat.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_default_options = {"show-inheritance": True}
autodoc_inherit_docstrings = False
html_theme, html_title, html_show_copyright = "furo", "tfcompat", False
