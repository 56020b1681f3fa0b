title: "UWSegFormer, Table 4: edge operators"
source: UWSegFormer (arXiv 2503.23422), Table 4
dataset: suim
metrics: [mIoU]
base: Scharr
chosen_on_test: true
rows:
  - label: Laplacian
    method: uwsegformer
    set: {edge: laplacian}
    published: {mIoU: 81.68}
  - label: Roberts
    method: uwsegformer
    set: {edge: roberts}
    published: {mIoU: 81.70}
  - label: Prewitt
    method: uwsegformer
    set: {edge: prewitt}
    published: {mIoU: 81.76}
  - label: Sobel
    method: uwsegformer
    set: {edge: sobel}
    published: {mIoU: 82.01}
  - label: Scharr
    method: uwsegformer
    set: {edge: scharr}
    published: {mIoU: 82.12}
notes:
  - Under the paper preset, the published scores stand beside our best on the test set; our plain mIoU chooses nothing.
  - Our edge loss follows the paper's text, with textbook kernels.
claims:
  - text: The Scharr operator gives the best mIoU
    where: Section 4.2
    row: Scharr
    beats: [Laplacian, Roberts, Prewitt, Sobel]
published_notes:
  - text: >-
      The published scores are those of chosen checkpoints. One was scored every 4,000 iterations on the validation
      set, which is also the test set.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/getAllMIoU.py
    metrics: mIoU
  - text: >-
      The paper trains this row with an edge loss. The released configs train with cross-entropy alone, and the release
      has no working edge loss.
    source: >-
      arXiv 2503.23422, Section 3.4; SAWRJJ/UWSegFormer at b61fa45, local_configs/uwsegformer and
      mmseg/models/losses/ell.py
    metrics: mIoU
