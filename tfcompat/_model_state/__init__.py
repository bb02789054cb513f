"""What is known of weights, optimizers and vocabularies."""
