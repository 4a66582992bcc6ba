"""One test set: evaluate, compare and bootstrap_confusion."""
