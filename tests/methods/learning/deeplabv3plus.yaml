pretrained: false
size: 96x96
steps: 150
lr: 0.002
batch: 4
