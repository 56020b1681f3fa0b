pretrained: false
size: 512x384
steps: 600
batch: 8
optimizer: adamw
lr: 0.002
weight_decay: 0.01
min_lr: 0
warmup: 50
scale: [1, 1]
flip: 0
photometric: false
max_class_share: 1
