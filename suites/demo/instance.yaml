title: Instance segmentation
dataset: generated
metrics: [params, gflops, fps, mAP, AP50, AP75]
rows:
  - label: Mask R-CNN, narrow
    method: mask-rcnn
    set:
      pretrained: false
      backbone: resnet18
      backbone_width: 0.25
      pyramid_width: 32
      fc_width: 128
      anchor_scale: 4
      proposals: 64
      rois: 32
      detections: 20
      size: 160x128
      scale: [1, 1]
      optimizer: adamw
      schedule: cosine
      steps: 600
      batch: 4
      lr: 2e-3
      warmup: 30
      validations: 3
    note: Far narrower than the published network, so that it learns in a minute on a CPU.
