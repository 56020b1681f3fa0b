size: 128x128
steps: 150
batch: 4
