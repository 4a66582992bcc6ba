"""Confusion matrices, ROC curves and the definition of every metric."""
