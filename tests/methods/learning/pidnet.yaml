pretrained: false
size: 512x384
scale: [1, 1]
flip: 0
photometric: false
optimizer: adamw
lr: 0.002
weight_decay: 0
warmup: 30
warmup_start: 0.01
steps: 900
batch: 8
micro_batch: 8
