title: Semantic segmentation
dataset: generated
metrics: [params, gflops, fps, mIoU]
rows:
  - label: UWSegFormer
    method: uwsegformer
    set:
      pretrained: false
      size: 192x144
      scale: [1, 1.2]
      photometric: false
      max_class_share: 1
      steps: 200
      batch: 4
      lr: 6e-4
      warmup: 20
      validations: 3
    note: The published network at a small input size, without pretrained weights.
