"""Prints mmsegmentation's scores for two folders of index masks."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from mmseg.evaluation import IoUMetric
from PIL import Image

truth, predictions, classes = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
areas = []
for path in sorted(truth.iterdir()):
    predicted, labels = (torch.tensor(np.array(Image.open(folder / path.name))) for folder in (predictions, truth))
    areas.append(torch.stack(IoUMetric.intersect_and_union(predicted, labels, classes, 255)).double())
scores = IoUMetric.total_area_to_metrics(*sum(areas), ["mIoU"])
print(json.dumps({name: (100 * values).tolist() for name, values in scores.items()}))
