"""Entries, their checks, and the boards made of them. Nothing here imports torch."""
