title: "Equal budget on the underwater instance sample: 1,400 samples at 160x160"
dataset: uiis-sample
metrics: [params, gflops, mAP, AP50, AP75]
set:
  classes: agnostic
  size: 160x160
  steps: 700
  batch: 2
  micro_batch: 2
  optimizer: adamw
  lr: 2e-4
  schedule: cosine
  warmup: 20
  warmup_start: 0.01
  warmup_shape: linear
  augment: crop
  scale: [1.0, 1.3]
rows:
  - label: Mask R-CNN
    method: mask-rcnn
    about: &imagenet {Starts from: "ResNet-50, ImageNet"}
    set: &regions
      backbone: resnet50
      anchor_scale: 4
      proposals: 200
      rois: 32
      detections: 20
      param_rules: [{match: '^backbone\.', lr: 0.25}]
  - {label: PointRend, method: pointrend, about: *imagenet, set: *regions}
  - {label: WaterMask, method: watermask, about: *imagenet, set: *regions}
  - {label: RDPNet, method: rdpnet, about: *imagenet, set: &slow {param_rules: [{match: '^backbone\.', lr: 0.25}]}}
  - {label: S4Net, method: s4net, about: *imagenet, set: *slow}
  - label: QueryInst
    method: queryinst
    about: *imagenet
    set: {backbone: resnet50, queries: 20, detections: 20}
  - label: Mask2Former
    method: mask2former
    about: *imagenet
    set: {backbone: resnet50, queries: 20, points: 1024}
  - {label: OQTR, method: oqtr, about: {Starts from: "DETR, COCO"}}
  - label: SAM+BBox
    method: sam-bbox
    about: {Starts from: "SAM ViT-B; ResNet-50, ImageNet"}
    set:
      {encoder: vit-b, anchor_scales: [4], proposals: 200, rois: 32, detections: 20,
       param_rules: [{match: '^detector\.backbone\.', lr: 0.25}]}
  - label: SAM+Mask
    method: sam-mask
    about: &sam {Starts from: SAM ViT-B}
    set: &on-sam {encoder: vit-b, lr: 5e-4, anchor_scales: [3, 4.5], proposals: 200, rois: 32, detections: 20}
  - label: RSPrompter
    method: rsprompter
    about: *sam
    set: &prompted
      <<: *on-sam
      guided_prompts: true
      param_rules: [{match: '^(adapter|mask_head\.point_emb\.[48]|.*shared_fcs\.0)\.', lr: 0.2}]
  - {label: USIS-SAM, method: usis-sam, about: *sam, set: {<<: *prompted, identity_start: true}}
