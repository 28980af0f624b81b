"""Where the cards of nodes lie, on the page and in a model's file."""
