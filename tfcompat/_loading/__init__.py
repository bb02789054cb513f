"""Opening a model that any Keras saved.

``readers`` turn a file into a ``description``, ``rules`` translate that for the running Keras, and
``building`` makes the layers. ``weights`` and ``compiling`` then give them their state.
"""
