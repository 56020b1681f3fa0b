pretrained: false
size: 128x128
steps: 150
lr: 0.002
batch: 4
