"""`harness methods check`: whether a method keeps its contract with the engine."""
