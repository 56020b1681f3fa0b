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
    note: We follow the released code, which is later than the paper.
    published:
      Class-agnostic: {mAP: 59.7, AP50: 81.6, AP75: 67.7}
      Multi-class: {mAP: 43.1, AP50: 59.0, AP75: 48.5}
notes:
  - The two columns are separate models. We score on the test split.
  - The paper trains every method with flip, random scale and random crop but gives no range. Where a method's own recipe has no crop, we scale by 0.5 to 1.5.
  - URank is the NU2Net enhancer, applied to training and test images. Costs leave it out.
claims:
  - text: USIS-SAM leads every other method
    where: Abstract
    row: USIS-SAM
    beats:
      [S4Net, RDPNet R50, RDPNet R101, OQTR, URank+RDPNet, URank+OQTR, WaterMask R50, WaterMask R101, SAM+BBox,
       SAM+Mask, RSPrompter, URank+RSPrompter]
  - text: USIS-SAM leads RSPrompter
    where: Section 5.2
    row: USIS-SAM
    beats: RSPrompter
  - text: USIS-SAM leads WaterMask
    where: Section 5.2
    row: USIS-SAM
    beats: WaterMask R101
  - text: USIS-SAM leads OQTR
    where: Section 5.2
    row: USIS-SAM
    beats: OQTR
  - text: USIS-SAM leads S4Net and RDPNet
    where: Section 5.2
    row: USIS-SAM
    beats: [S4Net, RDPNet R101]
    columns: Multi-class
  - text: Enhancing the images does not lift a land method to WaterMask
    where: Section 1
    row: WaterMask R101
    beats: [URank+RDPNet, URank+OQTR]
published_notes:
  - text: The paper does not name the split that it scores. We take it to be the test split.
    source: arXiv 2406.06039, Section 5
    metrics: mAP
  - text: The released model, which is later than the paper, is reported at 64.3 mAP, 84.9 AP50 and 74.0 AP75.
    source: LiamLian0727/USIS10K, README.md
    rows: USIS-SAM
    columns: Class-agnostic
    metrics: [mAP, AP50, AP75]
  - text: The released model, which is later than the paper, is reported at 43.9 mAP, 59.6 AP50 and 50.0 AP75.
    source: LiamLian0727/USIS10K, README.md
    rows: USIS-SAM
    columns: Multi-class
    metrics: [mAP, AP50, AP75]
  - text: The text gives USIS-SAM's lead as 19.5 mAP. The table gives 19.2.
    source: arXiv 2406.06039, Section 5.2 and Table 2
    rows: S4Net
    columns: Multi-class
    metrics: mAP
  - text: The text gives USIS-SAM's lead as 4.1 mAP, 3.3 AP50 and 4.0 AP75. The table gives 3.8, 3.1 and 3.1.
    source: arXiv 2406.06039, Section 5.2 and Table 2
    rows: RDPNet R101
    columns: Multi-class
    metrics: mAP
  - text: The text gives USIS-SAM's lead as 22.4 mAP. The table gives 23.4.
    source: arXiv 2406.06039, Section 5.2 and Table 2
    rows: OQTR
    columns: Multi-class
    metrics: mAP
  - text: The text gives USIS-SAM's lead as 5.1 AP50. The table gives 4.1.
    source: arXiv 2406.06039, Section 5.2 and Table 2
    rows: WaterMask R101
    columns: Multi-class
    metrics: AP50
  - text: The text gives USIS-SAM's lead as 5.1 mAP and 6.2 AP50. The table gives 2.9 and 3.7.
    source: arXiv 2406.06039, Section 5.2 and Table 2
    rows: RSPrompter
    columns: Multi-class
    metrics: mAP
