encoder: vit-b
size: 128x96
scale: [1, 1]
flip: 0
batch: 2
micro_batch: 2
schedule: cosine
warmup: 20
proposals: 100
detections: 20
rois: 32
steps: 250
lr: 0.0004
param_rules:
  - {match: '^(adapter|mask_head)\.', lr: 0.3}
