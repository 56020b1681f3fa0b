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
  - Under the paper preset, the published scores stand beside our best on the test set; our plain mIoU chooses nothing.
claims:
  - text: C = 128 has the lowest cost
    where: Section 4.2
    row: C = 128
    beats: [C = 256, C = 512]
    metric: gflops
  - text: A wider MAA is slower
    where: Section 4.2
    row: C = 128
    beats: [C = 256, C = 512]
    metric: fps
  - text: A wider MAA gains only marginally, which we take to mean under 0.5 mIoU
    where: Section 4.2
    row: C = 128
    beats: [C = 256, C = 512]
    within: 0.5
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
  - text: The paper prints this figure as 54,75.
    source: arXiv 2503.23422, Table 2
    rows: C = 256
    metrics: fps
  - text: The table prints 71.42. A comment in the authors' code records 71.28 for this width.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/getAllMIoU.py
    rows: C = 256
    metrics: mIoU
