"""The form in which results are pickled, and how older pickles are opened."""
