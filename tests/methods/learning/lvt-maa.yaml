pretrained: false
size: 128x128
steps: 200
lr: 0.0005
batch: 4
