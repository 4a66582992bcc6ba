"""The coverage study: populations with known true values, and the trials that are run on them."""
