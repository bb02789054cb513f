"""What later Keras dropped, brought back by patches: all of ``enable_keras2_behavior``.

Each module has the patches of one subject, and ``switch`` applies them all.
"""
