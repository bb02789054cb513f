"""Sphinx's settings. ``make docs`` builds the site."""

import inspect

import tfcompat

project, release = "tfcompat", tfcompat.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_default_options = {"show-inheritance": True}
autodoc_inherit_docstrings = False
html_theme, html_title, html_show_copyright = "furo", "tfcompat", False


def layer_signature(app, what, name, value, options, signature, returns):
    """Keras's ``__new__`` hides the arguments of ``__init__``."""
    if what != "class":
        return None
    _, *parameters = inspect.signature(value.__init__).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters]
    return str(inspect.Signature(bare)), None


def setup(app):
    app.connect("autodoc-process-signature", layer_signature)
