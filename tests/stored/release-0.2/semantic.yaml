dataset: generated
rows: [{method: segformer, set: {width_factor: 0.125, decoder_width: 8}}]
