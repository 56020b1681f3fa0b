title: "UWSegFormer, Table 2: the width of MAA"
source: UWSegFormer (arXiv 2503.23422), Table 2
dataset: dut
metrics: [gflops, fps, mIoU]
base: C = 128
chosen_on_test: true
rows:
  - label: C = 128
    method: uwsegformer
    published: {gflops: 3.21, fps: 62.25, mIoU: 71.41}
  - label: C = 256
    method: uwsegformer
    set: {decoder_width: 256}
    published: {gflops: 3.65, fps: 54.75, mIoU: 71.42}
  - label: C = 512
    method: uwsegformer
    set: {decoder_width: 512}
    published: {gflops: 4.99, fps: 53.82, mIoU: 71.49}
notes:
  - The published scores are those of the best checkpoint on the test set. Under the paper preset they stand beside our best on it; our plain mIoU chooses nothing.
  - The paper prints the FPS of C = 256 as 54,75.
