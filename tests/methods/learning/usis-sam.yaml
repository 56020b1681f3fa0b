encoder: vit-b
size: 96x96
batch: 2
proposals: 100
detections: 20
rois: 32
anchor_scales: [4]
steps: 400
lr: 0.0004
param_rules: [{match: "^(adapter|mask_head)", lr: 0.3}]
