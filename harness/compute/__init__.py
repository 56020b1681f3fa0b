"""All work that needs torch: building, training, predicting and profiling networks."""
