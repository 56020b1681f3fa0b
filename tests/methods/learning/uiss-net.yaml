pretrained: false
size: 64x64
steps: 200
lr: 0.0005
batch: 4
