title: "UWSegFormer, Table 1: components"
source: UWSegFormer (arXiv 2503.23422), Table 1
dataset: suim
metrics: [params, gflops, mIoU, fps]
base: baseline
chosen_on_test: true
rows:
  - label: baseline
    method: segformer
    published: {params: 3.72 M, gflops: 7.94, mIoU: 80.57, fps: 95.97}
  - label: w/ UIQA
    method: segformer
    set: {uiqa: true}
    published: {params: 22.02 M, gflops: 8.31, mIoU: 81.31, fps: 58.18}
  - label: w/ MAA
    method: segformer
    set: {decoder: maa}
    published: {params: 3.47 M, gflops: 2.84, mIoU: 81.04, fps: 121.21}
  - label: w/ ELL
    method: segformer
    set: {edge: scharr}
    published: {params: 3.72 M, gflops: 7.94, mIoU: 81.48, fps: 95.97}
  - label: UWSegFormer
    method: uwsegformer
    published: {params: 21.78 M, gflops: 3.21, mIoU: 82.12, fps: 62.42}
notes:
  - The published scores are those of the best checkpoint on the test set. Under the paper preset they stand beside our best on it; our plain mIoU chooses nothing.
