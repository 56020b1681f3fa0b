pretrained: false
size: 256x192
augment: short-side
scale: [1, 1]
flip: 0
lr: 0.0002
param_rules: []
schedule: cosine
warmup: 50
steps: 1000
batch: 8
micro_batch: 8
