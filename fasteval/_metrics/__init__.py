"""Each metric's one definition, and the scorer that reads them."""
