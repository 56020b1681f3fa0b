pretrained: false
size: 512x384 # Masks have a stride of 8, which is too coarse for the arms of a starfish at the images' own size.
scale: [0.85, 1.15] # Masks train on true boxes alone, and fixed ones would be learnt by heart.
flip: 0
optimizer: adamw
lr: 0.0003
schedule: cosine
warmup: 50
clip: 10
steps: 700
batch: 8
micro_batch: 8
