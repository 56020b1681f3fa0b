dataset: generated
rows: [{method: s4net, set: {backbone_width: 0.0625}}]
