"""What the libraries of an earlier time need from us, and the few parts that none has kept."""
