"""``check_tpu``: a trial of the training step under XLA, and what its graph shows."""
