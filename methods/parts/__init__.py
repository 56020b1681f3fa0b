"""Layers, losses and networks that several methods share."""
