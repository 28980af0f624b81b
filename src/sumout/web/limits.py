"""What one request may ask of the server. docs/workbench.md states each of these."""

JSON_BYTES = 8 << 20
MODEL_BYTES = 64 << 20
TABLE_BYTES = 512 << 20

VARIABLES = 10_000
OPEN_MODELS = 50
UNDO_STEPS = 200
GRID_ENTRIES = 250_000
"""In a table that is shown as a grid, or that an edit enlarges."""

OPERATIONS = 1e10
"""For one question: about twenty seconds."""
QUICK_OPERATIONS = 2e8
"""A question that needs more waits its turn among the slow ones."""
QUESTION_MEMORY = "2GiB"
SLOW_RUNNING = 2
SLOW_WAITING = 16
COMBINATIONS = 100_000
"""Of the variables of a marginal MAP query, or behind a density that is drawn."""

RUNNING_JOBS = 2
KEPT = 10
"""Uploaded tables, beside any that a job needs. The oldest gives way."""
