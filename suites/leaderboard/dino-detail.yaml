title: DINO-Detail on SUIM
dataset: suim
metrics: [params, gflops, mIoU]
set: {drop_test_copies: true}
rows:
  - {label: DINO-Detail, method: dino-detail}
notes:
  - >-
    DINOv2 was pretrained on 142 million images without labels. The methods of the UWSegFormer paper start from
    ImageNet-1k's 1.3 million.
