"""Intervals, ranks, claims and breakdowns, from the evidence that scoring leaves. Nothing here imports torch."""
