pretrained: false
size: 128x128
steps: 220
lr: 0.0003
batch: 4
