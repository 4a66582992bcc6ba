"""Fit estimators on shared splits and score their held-out predictions."""
