title: Underwater salient instance segmentation on USIS10K
include: [usis-sam/table2.yaml]
