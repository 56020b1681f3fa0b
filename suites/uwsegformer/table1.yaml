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
  - Under the paper preset, the published scores stand beside our best on the test set; our plain mIoU chooses nothing.
claims:
  - text: UIQA improves mIoU
    where: Section 4.2
    row: w/ UIQA
    beats: baseline
  - text: MAA improves mIoU
    where: Section 4.2
    row: w/ MAA
    beats: baseline
  - text: MAA reduces the number of parameters
    where: Section 4.2
    row: w/ MAA
    beats: baseline
    metric: params
  - text: The edge loss improves mIoU
    where: Section 4.2
    row: w/ ELL
    beats: baseline
  - text: The three parts together give the highest mIoU
    where: Section 4.2
    row: UWSegFormer
    beats: [baseline, w/ UIQA, w/ MAA, w/ ELL]
published_notes:
  - text: >-
      The published scores are those of chosen checkpoints. One was scored every 4,000 iterations on the validation
      set, which is also the test set.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/getAllMIoU.py
    metrics: mIoU
  - text: >-
      The published FPS were taken on an RTX 3080 Ti. The released timer takes 100 passes of one image, without a
      warm-up or GPU synchronisation.
    source: arXiv 2503.23422, Section 4.1; SAWRJJ/UWSegFormer at b61fa45, tools/get_flops.py
    metrics: fps
  - text: >-
      The paper trains this row with an edge loss. The released configs train with cross-entropy alone, and the release
      has no working edge loss.
    source: >-
      arXiv 2503.23422, Section 3.4; SAWRJJ/UWSegFormer at b61fa45, local_configs/uwsegformer and
      mmseg/models/losses/ell.py
    rows: [w/ ELL, UWSegFormer]
    metrics: mIoU
  - text: Comments in the authors' code also record 80.28 and 79.96 for later checkpoints of the baseline.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/getAllMIoU.py
    rows: baseline
    metrics: mIoU
  - text: The table prints 121.21 FPS. A comment in the authors' code notes 141.21.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/get_flops.py
    rows: w/ MAA
    metrics: fps
