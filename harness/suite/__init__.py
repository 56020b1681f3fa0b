"""Suites: reading them, and turning them into a plan of distinct jobs."""
