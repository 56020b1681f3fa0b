title: "UWSegFormer, Table 3: attention heads in UIQA"
source: UWSegFormer (arXiv 2503.23422), Table 3
dataset: suim
metrics: [params, gflops, mIoU]
base: 4 heads
chosen_on_test: true
rows:
  - label: 1 head
    method: uwsegformer
    set: {uiqa_heads: 1}
    published: {params: 14.33 M, gflops: 3.10, mIoU: 81.13}
  - label: 2 heads
    method: uwsegformer
    set: {uiqa_heads: 2}
    published: {params: 16.81 M, gflops: 3.14, mIoU: 81.25}
  - label: 3 heads
    method: uwsegformer
    set: {uiqa_heads: 3}
    published: {params: 19.30 M, gflops: 3.17, mIoU: 81.48}
  - label: 4 heads
    method: uwsegformer
    set: {uiqa_heads: 4}
    published: {params: 21.78 M, gflops: 3.21, mIoU: 82.12}
  - label: 5 heads
    method: uwsegformer
    set: {uiqa_heads: 5}
    published: {params: 24.26 M, gflops: 3.25, mIoU: 81.78}
notes:
  - Under the paper preset, the published scores stand beside our best on the test set; our plain mIoU chooses nothing.
claims:
  - text: Four heads give a higher mIoU than fewer
    where: Section 4.2
    row: 4 heads
    beats: [1 head, 2 heads, 3 heads]
  - text: More than four heads lower mIoU
    where: Section 4.2
    row: 4 heads
    beats: 5 heads
published_notes:
  - text: >-
      The published scores are those of chosen checkpoints. One was scored every 4,000 iterations on the validation
      set, which is also the test set.
    source: SAWRJJ/UWSegFormer at b61fa45, tools/getAllMIoU.py
    metrics: mIoU
  - text: The paper uses four heads. The network that the released configs build has two, with 16.81 M parameters.
    source: SAWRJJ/UWSegFormer at b61fa45, mmseg/models/backbones/mix_transformer_e.py
    rows: 4 heads
    metrics: params
