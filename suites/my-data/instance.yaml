title: Instance segmentation of your data
dataset: my-data
metrics: [params, gflops, fps, mAP_validation, mAP, AP50]
choose: true
epochs_at: 1000
set: {epochs: 50, holdout: 0.15, validations: 10}
rows:
  - label: Mask R-CNN
    method: mask-rcnn
    about: {Backbone: ResNet-18}
    set: {backbone: resnet18, size: 640x480}
  - label: RDPNet
    method: rdpnet
    about: {Backbone: ResNet-50}
    set: {backbone: resnet50}
  - label: WaterMask
    method: watermask
    about: {Backbone: ResNet-50}
    set: {backbone: resnet50}
  - label: Mask2Former
    method: mask2former
    about: {Backbone: ResNet-50}
    set: {backbone: resnet50}
