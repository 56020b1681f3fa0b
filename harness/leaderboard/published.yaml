# How the methods are written.
titles:
  {uwsegformer: UWSegFormer, segformer: SegFormer, fcn: FCN, unet: UNet, pspnet: PSPNet, deeplabv3plus: DeepLabV3+,
  seaformer: SeaFormer, pidnet: PIDNet, ddrnet: DDRNet, uiss-net: UISS-Net, swin-upernet: Swin, swin-maa: Swin + MAA,
  lvt: LVT, lvt-maa: LVT + MAA, usis-sam: USIS-SAM, rsprompter: RSPrompter, sam-bbox: SAM+BBox, sam-mask: SAM+Mask,
  watermask: WaterMask, rdpnet: RDPNet, oqtr: OQTR, s4net: S4Net, mask-rcnn: Mask R-CNN, pointrend: PointRend,
  queryinst: QueryInst, mask2former: Mask2Former, dino-detail: DINO-Detail}

# Results published after the papers that the suites reproduce, as their authors state them.
# A score with a `difference` was taken under another protocol than its board's, and is not ranked.
later:
  - name: USIS-SAM, released weights
    method: usis-sam
    about: ViT-H
    source: README of LiamLian0727/USIS10K
    url: https://github.com/LiamLian0727/USIS10K
    note: The release is later than the paper, and differs from it.
    scores:
      - {dataset: usis10k, classes: agnostic, values: {mAP: 64.3, AP50: 84.9, AP75: 74.0}}
      - {dataset: usis10k, values: {mAP: 43.9, AP50: 59.6, AP75: 50.0}}
  - name: UIS-Mamba-T
    <<: &mamba
      method: UIS-Mamba
      source: README of Maricalce/UIS-Mamba (ACM MM 2025)
      url: https://github.com/Maricalce/UIS-Mamba
    params: 56 M
    scores:
      - {dataset: uiis, values: {mAP: 29.4, AP50: 46.7, AP75: 31.3}}
      - {dataset: usis10k, classes: agnostic, values: {mAP: 62.2}}
      - {dataset: usis10k, values: {mAP: 42.1}}
  - name: UIS-Mamba-S
    <<: *mamba
    params: 76 M
    scores:
      - {dataset: uiis, values: {mAP: 30.4, AP50: 48.6, AP75: 33.2}}
      - {dataset: usis10k, classes: agnostic, values: {mAP: 63.1}}
      - {dataset: usis10k, values: {mAP: 44.5}}
  - name: UIS-Mamba-B
    <<: *mamba
    params: 115 M
    scores:
      - {dataset: uiis, values: {mAP: 31.2, AP50: 49.1, AP75: 34.5}}
      - {dataset: usis10k, classes: agnostic, values: {mAP: 63.8}}
      - {dataset: usis10k, values: {mAP: 46.2}}
  - name: ViT-UWA-B + Mask R-CNN
    method: ViT-UWA
    about: ImageNet-22K start
    source: detection/README.md of Linqirui/ViT-UWA (TIP 2026)
    url: https://github.com/Linqirui/ViT-UWA
    params: 129 M
    scores:
      - {dataset: uiis, values: {mAP: 29.0}}
      - {dataset: usis10k, values: {mAP: 44.2}}
  - name: BiPA
    about: SAM ViT-H
    source: README of ZeAstra/BiPA (CVPR 2026)
    url: https://github.com/ZeAstra/BiPA
    scores:
      - {dataset: uiis, values: {mAP: 32.1, AP50: 48.7, AP75: 35.2}}
      - {dataset: usis10k, classes: agnostic, values: {mAP: 64.2, AP50: 85.1, AP75: 74.0}}
      - {dataset: usis10k, values: {mAP: 45.2, AP50: 60.5, AP75: 52.5}}
  - name: DiveSeg
    about: DINOv2 ViT-L + Mask2Former
    source: README of ettof/Diveseg (AAAI 2026)
    url: https://github.com/ettof/Diveseg
    scores:
      - {dataset: uiis, values: {mAP: 35.6, AP50: 52.0, AP75: 38.5}}
      - dataset: usis10k
        classes: agnostic
        values: {mAP: 64.1, AP50: 82.8, AP75: 72.2}
        difference: &val Its README says the test split, and its released configs score the validation split
      - {dataset: usis10k, values: {mAP: 48.4, AP50: 62.3, AP75: 54.4}, difference: *val}
  - name: MAREA-Net
    about: ConvNeXt-B
    source: &marea README of Adeel2208/MareaNet
    url: &marea_url https://github.com/Adeel2208/MareaNet
    params: 93 M
    scores:
      - {dataset: suim, values: {mIoU: 73.85}, difference: &own "8 classes, on its own split of 1,225 and 300 images"}
      - {dataset: dut, values: {mIoU: 74.76}, difference: &eightfold "320x320, with 8-fold test-time augmentation"}
  - name: SegFormer-B4
    method: segformer
    source: *marea
    url: *marea_url
    scores:
      - {dataset: suim, values: {mIoU: 74.12}, difference: *own}
      - {dataset: dut, values: {mIoU: 73.19}, difference: *eightfold}
  - name: SegFormer-B5
    method: segformer
    source: A comment in tools/getAllMIoU.py of SAWRJJ/UWSegFormer
    url: https://github.com/SAWRJJ/UWSegFormer
    note: The value is from the authors' code, and is not in their paper.
    scores:
      - {dataset: dut, values: {mIoU: 73.79}}
  - name: BSCNet
    about: based on SegFormer-B0
    source: Its README, titled "Structure-Aware Network for Underwater Image Semantic Segmentation"
    scores:
      - {dataset: suim, values: {mIoU: 67.95}, difference: The protocol is not stated}
      - {dataset: dut, values: {mIoU: 69.39}, difference: The protocol is not stated}
  - name: Swin + EMA + FPN SegFormer
    source: Abstract of doi 10.3389/fmars.2025.1522160
    url: https://doi.org/10.3389/fmars.2025.1522160
    scores:
      - dataset: suim
        values: {mIoU: 77.00}
        difference: Probably 8 classes, which we infer from its SegFormer baseline of 73.27
