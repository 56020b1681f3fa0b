"""Parts of region-based detectors, with MMDetection's conventions. Boxes are float32 x1, y1, x2, y2 in pixels."""
