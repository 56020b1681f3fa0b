title: "UWSegFormer, Table 6: eleven methods on SUIM and DUT"
source: UWSegFormer (arXiv 2503.23422), Table 6
columns:
  - {label: SUIM, dataset: suim}
  - {label: DUT, dataset: dut}
metrics: [gflops, fps, mIoU]
chosen_on_test: true
rows:
  - label: FCN
    method: fcn
    about: {Encoder: MobileNetV2}
    published:
      SUIM: {gflops: 46.11, fps: 55.75, mIoU: 66.40}
      DUT: {gflops: 46.11, fps: 54.45, mIoU: 62.75}
  - label: UNet
    method: unet
    about: {Encoder: none}
    note: >-
      The paper names a ResNet-50 encoder. Its 238 GFLOPs and the authors' code show a plain UNet, which this row runs.
    published:
      SUIM: {gflops: 238, fps: 20.55, mIoU: 56.12}
      DUT: {gflops: 238, fps: 18.46, mIoU: 59.15}
  - label: PSPNet
    method: pspnet
    about: {Encoder: MobileNetV2}
    published:
      SUIM: {gflops: 61.68, fps: 59.43, mIoU: 69.76}
      DUT: {gflops: 61.68, fps: 59.40, mIoU: 67.84}
  - label: DeepLabV3+
    method: deeplabv3plus
    about: {Encoder: MobileNetV2}
    published:
      SUIM: {gflops: 80.06, fps: 49.16, mIoU: 71.03}
      DUT: {gflops: 80.06, fps: 47.03, mIoU: 66.68}
  - label: SeaFormer
    method: seaformer
    about: {Encoder: SeaFormer-L}
    published:
      SUIM: {gflops: 7.55, fps: 64.04, mIoU: 65.23}
      DUT: {gflops: 7.55, fps: 61.42, mIoU: 57.54}
  - label: PIDNet
    method: pidnet
    about: {Encoder: PIDNet-S}
    published:
      SUIM: {gflops: 6.96, fps: 86.95, mIoU: 71.46}
      DUT: {gflops: 6.96, fps: 92.45, mIoU: 67.79}
  - label: DDRNet
    method: ddrnet
    about: {Encoder: DDRNet-23-slim}
    published:
      SUIM: {gflops: 5.35, fps: 79.67, mIoU: 73.44}
      DUT: {gflops: 5.35, fps: 74.51, mIoU: 69.15}
  - label: UISS-Net
    method: uiss-net
    about: {Encoder: ResNet-50}
    note: >-
      The paper calls it USS-Net. This row runs at its own 512x512, where the network costs 171 GFLOPs (200 at 640x480).
      The published 342 is twice that, and its authors' script doubles the count.
    differences:
      SUIM: the published 72.09 equals the figure in UISS-Net's own paper, whose code uses 8 classes at 512x512
    published:
      SUIM: {gflops: 342, fps: 16.14, mIoU: 72.09}
      DUT: {gflops: 342, fps: 15.23, mIoU: 67.87}
  - label: Swin
    method: swin-upernet
    about: {Encoder: Swin-T}
    published:
      SUIM: {gflops: 276, fps: 16.32, mIoU: 80.70}
      DUT: {gflops: 276, fps: 17.09, mIoU: 69.35}
  - label: SegFormer
    method: segformer
    about: {Encoder: MiT-B0}
    published:
      SUIM: {gflops: 7.94, fps: 95.97, mIoU: 80.57}
      DUT: {gflops: 7.94, fps: 95.21, mIoU: 70.81}
  - label: UWSegFormer
    method: uwsegformer
    about: {Encoder: MiT-B0 + UIQA}
    published:
      SUIM: {gflops: 3.21, fps: 62.42, mIoU: 82.12}
      DUT: {gflops: 3.21, fps: 62.25, mIoU: 71.41}
notes:
  - The published scores are those of the best checkpoint on the test set. Under the paper preset they stand beside our best on it; our plain mIoU chooses nothing.
  - The published FPS were taken on an RTX 3080 Ti.
