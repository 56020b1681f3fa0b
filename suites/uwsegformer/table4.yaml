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
  - The published scores are those of the best checkpoint on the test set. Under the paper preset they stand beside our best on it; our plain mIoU chooses nothing.
  - The authors' release has no working edge loss, so ours follows the paper's text, with textbook kernels.
