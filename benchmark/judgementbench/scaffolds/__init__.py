"""Ways of asking: which calls to make, and how replies become one score per item."""
