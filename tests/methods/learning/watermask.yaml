pretrained: false
backbone: resnet50
size: 256x192
scale: [1, 1]
flip: 0
optimizer: adamw
lr: 0.0002
schedule: cosine
warmup: 50
steps: 800
batch: 4
micro_batch: 4
rois: 128
proposals: 300
