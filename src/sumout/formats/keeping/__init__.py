"""Saving a loaded model so that what its file held beyond the model is kept, or else named."""
