"""Scores, computed from prediction files alone. Nothing here imports torch."""
