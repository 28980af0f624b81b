"""The models that are open: their histories, and how the API shows them."""
