title: "UWSegFormer, Figure 5: layers in UIQA"
source: UWSegFormer (arXiv 2503.23422), Figure 5, and comments in the authors' tools/getAllMIoU.py
dataset: suim
metrics: [gflops, mIoU]
base: 4 layers
chart: UIQA layers
chosen_on_test: true
rows:
  - label: 1 layer
    method: uwsegformer
    set: {uiqa_layers: 1}
    x: 1
  - label: 2 layers
    method: uwsegformer
    set: {uiqa_layers: 2}
    x: 2
    note: The published value is from a comment in the authors' code, not from the paper.
    published: {mIoU: 81.51}
  - label: 3 layers
    method: uwsegformer
    set: {uiqa_layers: 3}
    x: 3
    note: The published value is from a comment in the authors' code, not from the paper.
    published: {mIoU: 81.72}
  - label: 4 layers
    method: uwsegformer
    set: {uiqa_layers: 4}
    x: 4
    published: {gflops: 3.21, mIoU: 82.12}
  - label: 5 layers
    method: uwsegformer
    set: {uiqa_layers: 5}
    x: 5
  - label: 6 layers
    method: uwsegformer
    set: {uiqa_layers: 6}
    x: 6
    note: The published value is from a comment in the authors' code, not from the paper.
    published: {mIoU: 81.32}
notes:
  - The figure prints no numbers. Those for 2, 3 and 6 layers come from comments in the authors' code, on a series of runs that we take to be this figure's.
  - The published scores are those of the best checkpoint on the test set. Under the paper preset they stand beside our best on it; our plain mIoU chooses nothing.
