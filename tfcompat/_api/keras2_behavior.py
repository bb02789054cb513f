"""``enable_keras2_behavior``."""

from __future__ import annotations


def enable_keras2_behavior() -> None:
    """Bring back what later Keras dropped, for the rest of the process.

    Call it after your imports, and before you make a layer or an optimizer. ``tfcompat migrate``
    inserts the call where a script needs it.

    TensorFlow's ops then take Keras inputs, models have ``add_loss`` and ``add_metric``, optimizers
    have ``decay`` and ``lr`` and serve several models, a model trains what was trainable at
    ``compile``, and weights and models are saved under their old names. From the same weights,
    Keras 3 then gives the predictions, logs and updates of Keras 2.15. The page on migrating has
    the whole list, and the few exceptions.

    It changes nothing that the installed release still has, and a second call does nothing.
    """
    from tfcompat._keras2 import switch

    switch.enable()
