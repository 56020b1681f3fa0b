pretrained: false
size: 128x128
steps: 250
lr: 0.002
batch: 4
