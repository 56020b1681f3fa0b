"""Using a trained run on new images: predicting, counting, bundling and exporting."""
