"""Uploaded tables: previewing them, and the jobs that learn from them or score them."""
