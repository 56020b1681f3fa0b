"""Plain data in, pages out. Nothing here imports torch or the rest of the project."""
