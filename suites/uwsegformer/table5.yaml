title: "UWSegFormer, Table 5: MAA on other encoders"
source: UWSegFormer (arXiv 2503.23422), Table 5
dataset: suim
metrics: [params, gflops, mIoU]
chosen_on_test: true
rows:
  - label: Swin
    method: swin-upernet
    published: {params: 58.94 M, gflops: 276, mIoU: 80.70}
  - label: Swin + MAA
    method: swin-maa
    base: Swin
    published: {params: 29.27 M, gflops: 33.05, mIoU: 80.90}
  - label: LVT
    method: lvt
    published: {params: 3.83 M, gflops: 10.51, mIoU: 80.72}
  - label: LVT + MAA
    method: lvt-maa
    base: LVT
    published: {params: 3.59 M, gflops: 5.29, mIoU: 80.99}
notes:
  - The published scores are those of the best checkpoint on the test set. Under the paper preset they stand beside our best on it; our plain mIoU chooses nothing.
  - Only an MAA width of 512 gives the 29.27 M parameters of Swin + MAA, so that row uses it; the paper's text says 128.
