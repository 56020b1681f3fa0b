title: "USIS-SAM, Table 4: salient instances on land, SIS10K"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 4
dataset: sis10k
metrics: [mAP, AP50, AP75]
set: {classes: agnostic}
rows:
  - label: OQTR
    method: oqtr
    published: {mAP: 67.2, AP50: 88.1, AP75: 81.7}
  - label: USIS-SAM
    method: usis-sam
    published: {mAP: 70.1, AP50: 89.0, AP75: 78.2}
claims:
  - text: On land images, USIS-SAM leads OQTR in AP50
    where: Section 5.3
    row: USIS-SAM
    beats: OQTR
    metric: AP50
  - text: On land images, USIS-SAM is behind OQTR in AP75
    where: Section 5.3
    row: OQTR
    beats: USIS-SAM
    metric: AP75
published_notes:
  - text: >-
      Earlier work on this task reports AP at an IoU of 0.7, so this figure may be an AP70. We have not confirmed that.
    source: our reading of arXiv 2406.06039, Table 4
    rows: OQTR
    metrics: AP75
