"""Carrying out a plan: which stages are needed, where they are stored, and what came of them."""
