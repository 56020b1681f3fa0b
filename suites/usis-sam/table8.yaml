title: "USIS-SAM, Table 8: parts of SFPG"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 8
dataset: usis10k
metrics: [mAP, AP50, AP75]
base: Full model
rows:
  - label: Full model
    method: usis-sam
    published: {mAP: 43.1, AP50: 59.0, AP75: 48.5}
  - label: w/o SFFM
    method: usis-sam
    set: {aggregator: none}
    note: The release has no wiring for this row. We feed the pyramid SAM's image embedding.
    published: {mAP: 42.3, AP50: 58.5, AP75: 47.2}
  - label: w/o Multi-Up
    method: usis-sam
    set: {multi_conv: false}
    note: The label and the text disagree. We follow the text, with one 3x3 convolution in place of three sizes.
    published: {mAP: 42.5, AP50: 58.6, AP75: 47.7}
