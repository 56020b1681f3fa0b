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
    published: {mIoU: 81.51}
  - label: 3 layers
    method: uwsegformer
    set: {uiqa_layers: 3}
    x: 3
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
    published: {mIoU: 81.32}
notes:
  - Under the paper preset, the published scores stand beside our best on the test set; our plain mIoU chooses nothing.
claims:
  - text: More than four layers lower mIoU
    where: Section 4.2
    row: 4 layers
    beats: [5 layers, 6 layers]
published_notes:
  - text: >-
      The published scores are those of chosen checkpoints. One was scored every 4,000 iterations on the validation
      set, which is also the test set.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/getAllMIoU.py
    metrics: mIoU
  - text: >-
      The figure prints no numbers. This one comes from a comment in the authors' code, on a series of runs that we take
      to be the figure's.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/getAllMIoU.py
    rows: [2 layers, 3 layers, 6 layers]
    metrics: mIoU
