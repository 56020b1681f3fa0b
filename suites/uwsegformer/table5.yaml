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
  - Under the paper preset, the published scores stand beside our best on the test set; our plain mIoU chooses nothing.
  - Swin + MAA runs with an MAA width of 512, which gives its published parameter count.
claims:
  - text: MAA improves mIoU on Swin
    where: Section 4.3
    row: Swin + MAA
    beats: Swin
  - text: MAA reduces the parameters of Swin
    where: Section 4.3
    row: Swin + MAA
    beats: Swin
    metric: params
  - text: MAA reduces the GFLOPs of Swin
    where: Section 4.3
    row: Swin + MAA
    beats: Swin
    metric: gflops
  - text: MAA reduces the parameters of LVT
    where: Section 4.3
    row: LVT + MAA
    beats: LVT
    metric: params
  - text: MAA reduces the GFLOPs of LVT
    where: Section 4.3
    row: LVT + MAA
    beats: LVT
    metric: gflops
published_notes:
  - text: >-
      The published scores are those of chosen checkpoints. One was scored every 4,000 iterations on the validation
      set, which is also the test set.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/getAllMIoU.py
    metrics: mIoU
  - text: >-
      The paper sets the width of MAA to 128, which gives 27.91 M parameters here. A width of 512 gives the printed
      29.27 M.
    source: arXiv 2503.23422, Section 4.2 and Table 5; our count
    rows: Swin + MAA
    metrics: params
  - text: The text says that MAA saves 2.4 M parameters on LVT. The table gives 0.24 M.
    source: arXiv 2503.23422, Section 4.3 and Table 5
    rows: LVT + MAA
    metrics: params
