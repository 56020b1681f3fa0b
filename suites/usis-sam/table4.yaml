title: "USIS-SAM, Table 4: salient instances on land, SIS10K"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 4
dataset: sis10k
metrics: [mAP, AP50, AP75]
set: {classes: agnostic}
rows:
  - label: OQTR
    method: oqtr
    note: Earlier work on this task reports AP at an IoU of 0.7, so the 81.7 may be an AP70.
    published: {mAP: 67.2, AP50: 88.1, AP75: 81.7}
  - label: USIS-SAM
    method: usis-sam
    published: {mAP: 70.1, AP50: 89.0, AP75: 78.2}
