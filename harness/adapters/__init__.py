"""Methods that another framework trains, predicts and profiles in its own interpreter."""
