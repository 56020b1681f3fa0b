title: "USIS-SAM, Table 9: instances on UIIS"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 9
dataset: uiis
metrics: [mAP, AP50, AP75]
rows:
  - label: Mask R-CNN
    method: mask-rcnn
    about: {Epochs: 36}
    set: {epochs: 36, backbone: resnet101}
    published: {mAP: 23.4, AP50: 40.9, AP75: 25.3}
  - label: PointRend
    method: pointrend
    about: {Epochs: 36}
    set: {epochs: 36, backbone: resnet101, augment: crop, scale: [0.5, 1.5]}
    published: {mAP: 25.9, AP50: 43.4, AP75: 27.6}
  - label: QueryInst
    method: queryinst
    about: {Epochs: 36}
    set: {epochs: 36, backbone: resnet101, augment: crop, scale: [0.5, 1.5]}
    published: {mAP: 26.0, AP50: 42.8, AP75: 27.3}
  - label: Mask2Former
    method: mask2former
    about: {Epochs: 36}
    set: {epochs: 36, backbone: resnet101}
    published: {mAP: 25.7, AP50: 38.0, AP75: 27.7}
  - label: RDPNet
    method: rdpnet
    about: {Epochs: 50}
    set: {epochs: 50, backbone: resnet101, augment: crop, scale: [0.5, 1.5]}
    published: {mAP: 20.6, AP50: 38.7, AP75: 19.4}
  - label: WaterMask
    method: watermask
    about: {Epochs: 36}
    set: {epochs: 36, backbone: resnet101}
    published: {mAP: 27.2, AP50: 43.7, AP75: 29.3}
  - label: USIS-SAM
    method: usis-sam
    about: {Epochs: 24}
    set: {epochs: 24}
    published: {mAP: 29.4, AP50: 45.0, AP75: 32.3}
notes:
  - Every convolutional row uses ResNet-101.
  - We score the last checkpoint on the validation split.
  - Mask R-CNN and WaterMask follow their released UIIS configs. Where another method's own recipe has no crop, we scale by 0.5 to 1.5 and crop.
claims:
  - text: USIS-SAM leads WaterMask in mAP
    where: Appendix B.2
    row: USIS-SAM
    beats: WaterMask
  - text: USIS-SAM leads WaterMask in AP50
    where: Appendix B.2
    row: USIS-SAM
    beats: WaterMask
    metric: AP50
  - text: USIS-SAM leads WaterMask in AP75
    where: Appendix B.2
    row: USIS-SAM
    beats: WaterMask
    metric: AP75
published_notes:
  - text: UIIS has only a training and a validation split, so the validation split is also the test set.
    source: LiamLian0727/WaterMask, README.md
    metrics: mAP
  - text: The table names no backbone. These figures match those of the ResNet-101 models in WaterMask's own results.
    source: LiamLian0727/WaterMask, README.md, and the abstract of its paper (ICCV 2023)
    rows: [Mask R-CNN, WaterMask]
    metrics: mAP
