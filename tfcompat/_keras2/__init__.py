"""What later Keras dropped, brought back by patches. ``patches/for_keras2.py`` declares them.

Each module has the patches of one subject, and ``switch`` holds them all.
"""
