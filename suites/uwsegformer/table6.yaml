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
    note: This row runs a plain UNet, without the ResNet-50 encoder that the paper names.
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
    note: The paper calls it USS-Net. This row runs at its own 512x512.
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
  - Under the paper preset, the published scores stand beside our best on the test set; our plain mIoU chooses nothing.
claims:
  - text: UWSegFormer has the highest mIoU
    where: Abstract and Section 4.4
    row: UWSegFormer
    beats: [FCN, UNet, PSPNet, DeepLabV3+, SeaFormer, PIDNet, DDRNet, UISS-Net, Swin, SegFormer]
  - text: UWSegFormer has the lowest cost
    where: Section 4.4
    row: UWSegFormer
    beats: [FCN, UNet, PSPNet, DeepLabV3+, SeaFormer, PIDNet, DDRNet, UISS-Net, Swin, SegFormer]
    metric: gflops
    columns: SUIM
  - text: UWSegFormer leads Swin
    where: Section 4.4
    row: UWSegFormer
    beats: Swin
    columns: SUIM
  - text: UWSegFormer is faster than Swin
    where: Section 4.4
    row: UWSegFormer
    beats: Swin
    metric: fps
    columns: SUIM
  - text: UWSegFormer leads PIDNet and DDRNet
    where: Section 4.4
    row: UWSegFormer
    beats: [PIDNet, DDRNet]
    columns: SUIM
  - text: UWSegFormer leads SegFormer
    where: Section 4.4
    row: UWSegFormer
    beats: SegFormer
    columns: DUT
  - text: UWSegFormer leads DeepLabV3+
    where: Section 4.4
    row: UWSegFormer
    beats: DeepLabV3+
    columns: DUT
  - text: UWSegFormer is faster than DeepLabV3+
    where: Section 4.4
    row: UWSegFormer
    beats: DeepLabV3+
    metric: fps
    columns: DUT
published_notes:
  - text: >-
      The published scores are those of chosen checkpoints. One was scored every 4,000 iterations on the validation
      set, which is also the test set.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/getAllMIoU.py
    metrics: mIoU
  - text: >-
      The published FPS were taken on an RTX 3080 Ti. The released timer takes 100 passes of one image, without a
      warm-up or GPU synchronisation.
    source: arXiv 2503.23422, Section 4.1; SAWRJJ/UWSegFormer at b61fa45, tools/get_flops.py
    metrics: fps
  - text: >-
      Comments in the authors' code record 72.61 for another checkpoint of SegFormer, which is above UWSegFormer's
      71.41. Its recorded checkpoints run from 66.79 to 72.61.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/getAllMIoU.py
    rows: SegFormer
    columns: DUT
    metrics: mIoU
  - text: >-
      The paper trains this row with an edge loss. The released configs train with cross-entropy alone, and the release
      has no working edge loss.
    source: >-
      arXiv 2503.23422, Section 3.4; SAWRJJ/UWSegFormer at b61fa45, local_configs/uwsegformer and
      mmseg/models/losses/ell.py
    rows: UWSegFormer
    metrics: mIoU
  - text: The text gives a frame rate of 46.1 FPS, which is the table's lead over Swin.
    source: arXiv 2503.23422, Section 4.4 and Table 6
    rows: UWSegFormer
    columns: SUIM
    metrics: fps
  - text: >-
      The table names a ResNet-50 encoder. The 238 GFLOPs and the run's name in the authors' code are those of a plain
      UNet.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/get_flops.py
    rows: UNet
    metrics: gflops
  - text: >-
      72.09 is also the figure in UISS-Net's own paper, whose code scores 8 classes at 512x512. So it appears to come
      from another protocol than the other rows.
    source: doi 10.1007/s10499-024-01439-x; Hezhiqian97/UISS-Net
    rows: UISS-Net
    columns: SUIM
    metrics: mIoU
  - text: >-
      The network costs 171 GFLOPs at 512x512, and 200 at 640x480. 342 is twice the first, and UISS-Net's own script
      doubles its count.
    source: Hezhiqian97/UISS-Net, summary.py; our count
    rows: UISS-Net
    metrics: gflops
