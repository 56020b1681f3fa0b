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
rois: 16
anchor_scales: [6]
steps: 150
lr: 0.0005
