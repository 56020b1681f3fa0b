title: Equal budget on SUIM
dataset: suim
metrics: [params, gflops, mIoU]
set:
  size: 160x128
  steps: 250
  batch: 4
  micro_batch: 4
  optimizer: adamw
  weight_decay: 0.01
  schedule: poly
  power: 1.0
  min_lr: 0.0
  warmup: 20
  warmup_start: 0.05
  balance: 0.7
  scale: [1.0, 1.3]
  photometric: false
  max_class_share: 1.0
rows:
  - label: FCN
    method: fcn
    about: &imagenet {Starts from: ImageNet}
    set: &dilated
      lr: 2e-3
      param_rules:
        - {match: '^(decoder|auxiliary)\.(?!classifier).*conv\.', lr: 0.2}
        - {match: 'classifier\.bias', lr: 12}
  - {label: PSPNet, method: pspnet, about: *imagenet, set: *dilated}
  - {label: DeepLabV3+, method: deeplabv3plus, about: *imagenet, set: *dilated}
  - {label: UISS-Net, method: uiss-net, about: *imagenet, set: {lr: 2e-4}}
  - label: Swin-UPerNet
    method: swin-upernet
    about: *imagenet
    set: &swin
      lr: 1e-4
      param_rules:
        - {match: norm|position_bias, decay: 0}
        - {match: '^(decoder|auxiliary)\.', lr: 3}
        - {match: 'classifier\.', lr: 5}
  - {label: Swin-MAA, method: swin-maa, about: *imagenet, set: *swin}
  - {label: DINO-Detail, method: dino-detail, about: {Starts from: DINOv2}, set: {train_size: null}}
  - label: UNet
    method: unet
    about: &random {Starts from: Random weights}
    set: {lr: 1e-3}
  - {label: PIDNet, method: pidnet, about: *random, set: &convolutional {pretrained: false, lr: 2e-3}}
  - {label: DDRNet, method: ddrnet, about: *random, set: *convolutional}
  - {label: SeaFormer, method: seaformer, about: *random, set: &attention {pretrained: false, lr: 3e-4}}
  - {label: SegFormer, method: segformer, about: *random, set: *attention}
  - {label: UWSegFormer, method: uwsegformer, about: *random, set: *attention}
  - {label: LVT, method: lvt, about: *random, set: *attention}
  - {label: LVT-MAA, method: lvt-maa, about: *random, set: *attention}
