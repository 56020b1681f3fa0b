title: UWSegFormer's components on MobileNetV2 and SUIM
dataset: suim
metrics: [params, gflops, mIoU]
base: baseline
set:
  encoder: timm:mobilenetv2_100.ra_in1k
  lr: 3e-4
  size: 320x240
  steps: 1000
  batch: 4
  micro_batch: 4
  warmup: 20
  warmup_start: 0.05
  balance: 0.7
  scale: [1.0, 1.3]
  photometric: false
  max_class_share: 1.0
rows:
  - {label: baseline, method: segformer}
  - {label: w/ UIQA, method: segformer, set: {uiqa: true}}
  - {label: w/ MAA, method: segformer, set: {decoder: maa}}
  - {label: w/ ELL, method: segformer, set: {edge: scharr}}
  - {label: UWSegFormer, method: uwsegformer}
notes:
  - >-
    The rows and claims are those of the paper's Table 1, with another encoder and a far shorter training. The verdicts
    are evidence at this budget only. Run it with three seeds.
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
