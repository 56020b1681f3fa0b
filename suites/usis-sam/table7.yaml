title: "USIS-SAM, Table 7: parts of UA-ViT"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 7
dataset: usis10k
metrics: [mAP, AP50, AP75]
base: Full model
rows:
  - label: Full model
    method: usis-sam
    published: {mAP: 43.1, AP50: 59.0, AP75: 48.5}
  - label: w/o Adapter
    method: usis-sam
    set: {adapters: false}
    published: {mAP: 41.7, AP50: 57.3, AP75: 47.3}
  - label: w/o CA
    method: usis-sam
    set: {channel_adapter: false}
    published: {mAP: 42.0, AP50: 57.7, AP75: 47.1}
claims:
  - text: The adapters improve mAP
    where: Appendix B.2
    row: Full model
    beats: w/o Adapter
  - text: The channel adapter improves mAP
    where: Appendix B.2
    row: Full model
    beats: w/o CA
published_notes:
  - text: >-
      The released model, which is later than the paper, is reported at 43.9 mAP, 59.6 AP50 and 50.0 AP75. No ablation
      was released.
    source: LiamLian0727/USIS10K, README.md
    rows: Full model
    metrics: [mAP, AP50, AP75]
