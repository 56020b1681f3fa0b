title: "USIS-SAM, Table 3: components"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 3
dataset: usis10k
metrics: [mAP, AP50, AP75]
base: Full model
rows:
  - label: Full model
    method: usis-sam
    published: {mAP: 43.1, AP50: 59.0, AP75: 48.5}
  - label: w/o UA-ViT
    method: usis-sam
    set: {adapters: false, channel_adapter: false}
    published: {mAP: 41.5, AP50: 57.4, AP75: 47.0}
  - label: replace SFPG
    method: usis-sam
    set: {aggregator: rsprompter}
    published: {mAP: 42.2, AP50: 58.3, AP75: 47.5}
claims:
  - text: UA-ViT improves mAP
    where: Section 5.3
    row: Full model
    beats: w/o UA-ViT
  - text: SFPG does better than RSPrompter's feature enhancer
    where: Section 5.3
    row: Full model
    beats: replace SFPG
published_notes:
  - text: >-
      The released model, which is later than the paper, is reported at 43.9 mAP, 59.6 AP50 and 50.0 AP75. No ablation
      was released.
    source: LiamLian0727/USIS10K, README.md
    rows: Full model
    metrics: [mAP, AP50, AP75]
