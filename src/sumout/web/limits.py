"""What may be asked of the server. docs/workbench.md and the API's own description state these."""

# Requests
JSON_BYTES = 8 << 20
MODEL_BYTES = 64 << 20
TABLE_BYTES = 512 << 20

# Models
VARIABLES = 10_000
OPEN_MODELS = 50
UNDO_STEPS = 200
GRID_ENTRIES = 250_000
"""In a table that is shown as a grid, or that an edit enlarges."""
STATES = 1000
"""Of a new node."""
SCENARIOS = 200
"""That edits may add to one model."""

# Questions
OPERATIONS = 1e10
"""For one question: about twenty seconds."""
EXTRA_OPERATIONS = 5e9
"""For what an answer can do without: Shapley shares, or credible intervals."""
BRISK_OPERATIONS = 5e8
"""About a second. An answer that can be had more or less finely aims at this."""
QUICK_OPERATIONS = 2e8
"""A question that needs more waits its turn among the slow ones."""
QUESTION_MEMORY = "2GiB"
SLOW_RUNNING = 2
SLOW_WAITING = 16
SAMPLES = 10**9
ANSWER_ROWS = 1000
COMBINATIONS = 100_000
"""Of the variables of a marginal MAP query, or behind a density that is drawn."""
UTILITY_TOTALS = 1_000_000
"""That the utilities' tables could add up to. Beyond it, a risk profile is estimated."""
SHARED_INTERVENTIONS = 6
"""That have Shapley shares of their own. More share one."""

# Logs
TIMELINE_BELIEFS = 50_000_000
"""The steps, times the states of all variables."""
FORECAST_STEPS = 100_000
LOG_ENTRIES = 10_000
"""Cells that are entered by hand."""
LISTED_SEQUENCES = 1000
"""Any other can be asked for by its id."""
PLOTTED = 12
"""Variables in one plot, and states of each."""

# Tables and jobs
KEPT_TABLES = 10
"""Beside any that a job needs. The oldest gives way."""
RUNNING_JOBS = 2
WAITING_JOBS = 50
FINISHED_JOBS = 50
"""The oldest gives way."""
IDLE_SECONDS = 300
"""After which a process that has no job is ended, and its memory is free again."""
