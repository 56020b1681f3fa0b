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
    note: We follow the paper's text, with one 3x3 convolution in place of three sizes.
    published: {mAP: 42.5, AP50: 58.6, AP75: 47.7}
claims:
  - text: SFFM improves mAP
    where: Appendix B.2
    row: Full model
    beats: w/o SFFM
  - text: Convolutions of three sizes do better than one of 3x3
    where: Appendix B.2
    row: Full model
    beats: w/o Multi-Up
published_notes:
  - text: >-
      The released model, which is later than the paper, is reported at 43.9 mAP, 59.6 AP50 and 50.0 AP75. No ablation
      was released.
    source: LiamLian0727/USIS10K, README.md
    rows: Full model
    metrics: [mAP, AP50, AP75]
  - text: >-
      The row's label and the caption speak of removing the upsampling. The text describes one 3x3 convolution in place
      of three sizes.
    source: arXiv 2406.06039, Appendix B.2 and Table 8
    rows: w/o Multi-Up
    metrics: mAP
