pretrained: false
size: 64x64
steps: 200
lr: 0.0003
batch: 4
