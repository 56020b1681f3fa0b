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
