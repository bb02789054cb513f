"""A step is traced again when a Python value that it read while it was traced has changed.

``hooks`` has Python report each instruction of the user's code. ``frames`` and ``calls`` work out
which object it reads, ``accesses`` how, and ``ledger`` keeps the notes. After the trace,
``conclusions`` turns them into ``guards``, which repeat each read with one of the ``probes``.
"""
