pretrained: false
size: 64x64
steps: 250
lr: 0.002
batch: 4
