pretrained: false
size: 256x192
scale: [1, 1]
flip: 0
optimizer: adamw
lr: 0.0003
schedule: cosine
warmup: 50
warmup_shape: linear
warmup_start: 0.01
clip: 10
steps: 800
batch: 8
micro_batch: 8
