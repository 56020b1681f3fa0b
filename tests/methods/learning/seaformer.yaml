pretrained: false
size: 192x192
steps: 250
lr: 0.002
batch: 4
