title: "USIS-SAM, Table 2: salient instances on USIS10K"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 2
columns:
  - {label: Class-agnostic, dataset: usis10k, set: {classes: agnostic}}
  - {label: Multi-class, dataset: usis10k}
metrics: [mAP, AP50, AP75]
rows:
  - label: S4Net
    method: s4net
    about: {Epochs: 60, Backbone: ResNet-50}
    set: {epochs: 60, augment: crop, scale: [0.5, 1.5]}
    published:
      Class-agnostic: {mAP: 32.8, AP50: 64.1, AP75: 27.3}
      Multi-class: {mAP: 23.9, AP50: 43.5, AP75: 24.4}
  - label: RDPNet R50
    method: rdpnet
    about: {Epochs: 50, Backbone: ResNet-50}
    set: {epochs: 50, backbone: resnet50, augment: crop, scale: [0.5, 1.5]}
    published:
      Class-agnostic: {mAP: 53.8, AP50: 77.8, AP75: 61.9}
      Multi-class: {mAP: 37.9, AP50: 55.3, AP75: 42.7}
  - label: RDPNet R101
    method: rdpnet
    about: {Epochs: 50, Backbone: ResNet-101}
    set: {epochs: 50, backbone: resnet101, augment: crop, scale: [0.5, 1.5]}
    published:
      Class-agnostic: {mAP: 54.7, AP50: 78.3, AP75: 63.0}
      Multi-class: {mAP: 39.3, AP50: 55.9, AP75: 45.4}
  - label: OQTR
    method: oqtr
    about: {Epochs: 120, Backbone: ResNet-50}
    set: {epochs: 120}
    published:
      Class-agnostic: {mAP: 56.6, AP50: 79.3, AP75: 62.6}
      Multi-class: {mAP: 19.7, AP50: 30.6, AP75: 21.9}
  - label: URank+RDPNet
    method: rdpnet
    about: {Epochs: 50, Backbone: ResNet-101}
    set: {epochs: 50, enhancer: nu2net, backbone: resnet101, augment: crop, scale: [0.5, 1.5]}
    published:
      Class-agnostic: {mAP: 52.0, AP50: 80.7, AP75: 62.0}
      Multi-class: {mAP: 35.9, AP50: 52.5, AP75: 41.4}
  - label: URank+OQTR
    method: oqtr
    about: {Epochs: 120, Backbone: ResNet-50}
    set: {epochs: 120, enhancer: nu2net}
    published:
      Class-agnostic: {mAP: 49.3, AP50: 74.3, AP75: 56.2}
      Multi-class: {mAP: 20.8, AP50: 32.1, AP75: 23.3}
  - label: WaterMask R50
    method: watermask
    about: {Epochs: 36, Backbone: ResNet-50}
    set: {epochs: 36, backbone: resnet50, augment: crop, scale: [0.5, 1.5]}
    published:
      Class-agnostic: {mAP: 58.3, AP50: 80.2, AP75: 66.5}
      Multi-class: {mAP: 37.7, AP50: 54.0, AP75: 42.5}
  - label: WaterMask R101
    method: watermask
    about: {Epochs: 36, Backbone: ResNet-101}
    set: {epochs: 36, backbone: resnet101, augment: crop, scale: [0.5, 1.5]}
    published:
      Class-agnostic: {mAP: 59.0, AP50: 80.6, AP75: 67.2}
      Multi-class: {mAP: 38.7, AP50: 54.9, AP75: 43.2}
  - label: SAM+BBox
    method: sam-bbox
    about: {Epochs: 24, Backbone: ViT-H}
    set: {epochs: 24}
    published:
      Class-agnostic: {mAP: 45.9, AP50: 65.9, AP75: 52.1}
      Multi-class: {mAP: 26.4, AP50: 38.9, AP75: 29.0}
  - label: SAM+Mask
    method: sam-mask
    about: {Epochs: 24, Backbone: ViT-H}
    set: {epochs: 24}
    published:
      Class-agnostic: {mAP: 55.1, AP50: 80.2, AP75: 62.8}
      Multi-class: {mAP: 38.5, AP50: 56.3, AP75: 44.0}
  - label: RSPrompter
    method: rsprompter
    about: {Epochs: 24, Backbone: ViT-H}
    set: {epochs: 24}
    published:
      Class-agnostic: {mAP: 58.2, AP50: 79.9, AP75: 65.9}
      Multi-class: {mAP: 40.2, AP50: 55.3, AP75: 44.8}
  - label: URank+RSPrompter
    method: rsprompter
    about: {Epochs: 24, Backbone: ViT-H}
    set: {epochs: 24, enhancer: nu2net}
    published:
      Class-agnostic: {mAP: 50.6, AP50: 74.4, AP75: 56.6}
      Multi-class: {mAP: 38.7, AP50: 55.4, AP75: 43.6}
  - label: USIS-SAM
    method: usis-sam
    about: {Epochs: 24, Backbone: ViT-H}
    set: {epochs: 24}
    note: >-
      We follow the released code, which is later than the paper. Its README gives 64.3 / 84.9 / 74.0 class-agnostic
      and 43.9 / 59.6 / 50.0 multi-class.
    published:
      Class-agnostic: {mAP: 59.7, AP50: 81.6, AP75: 67.7}
      Multi-class: {mAP: 43.1, AP50: 59.0, AP75: 48.5}
notes:
  - The two columns are separate models. The paper does not name its split; we score on the test split.
  - The paper trains every method with flip, random scale and random crop but gives no range. Where a method's own recipe has no crop, we scale by 0.5 to 1.5.
  - URank is the NU2Net enhancer, applied to training and test images. Costs leave it out.
