"""The questions to a model, with a module for each."""
