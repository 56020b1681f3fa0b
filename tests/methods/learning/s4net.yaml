pretrained: false
backbone: resnet18
backbone_width: 0.25
width: 64
size: 256x256
scale: [0.85, 1.15]
steps: 500
lr: 0.001
batch: 4
clip: 10
