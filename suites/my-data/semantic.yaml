title: Semantic segmentation of your data
dataset: my-data
metrics: [params, gflops, fps, mIoU_validation, mIoU]
choose: true
epochs_at: 1000
set: {epochs: 80, holdout: 0.15, validations: 10}
rows:
  - label: FCN
    method: fcn
    about: {Encoder: MobileNetV2}
    set: {size: 320x240}
  - label: DeepLabV3+
    method: deeplabv3plus
    about: {Encoder: MobileNetV2}
  - label: SegFormer
    method: segformer
    about: {Encoder: MiT-B0}
  - label: UWSegFormer
    method: uwsegformer
    about: {Encoder: MiT-B0 + UIQA}
  - label: Swin + MAA
    method: swin-maa
    about: {Encoder: Swin-T}
  - label: Swin + UPerNet
    method: swin-upernet
    about: {Encoder: Swin-T}
