# Every built-in method is probed at its smoke size, with these settings where it has them.
# With room for every proposal, no sample depends on the order of two that nearly tie.
probed: {proposals: 16, rois: 128}
# The fixed weights that move boxes are kept small, or the boxes would leave the image.
damped: fc_reg|rpn_reg

# These rows also learn eight generated images, and are scored on them and timed.
trained:
  uwsegformer:
    tolerance: 15
    set: {steps: 80, lr: 6e-3, warmup: 5, schedule: cosine, weigh_classes: true, uiqa_layers: 1, uiqa_heads: 2, decoder_width: 32}
  mask-rcnn:
    tolerance: 15
    set: {steps: 120, lr: 3e-3, warmup: 10, optimizer: adamw, schedule: cosine, backbone: resnet18, anchor_scale: 4}

# Laid under each of those rows.
set: {size: 96x64, scale: [1, 1], flip: 0, photometric: false, max_class_share: 1, augment: crop, precision: fp32}
