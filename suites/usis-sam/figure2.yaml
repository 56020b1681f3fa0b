title: "USIS-SAM, Figure 2: annotations in USIS10K"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Figure 2
show: [gallery]
describe:
  - dataset: usis10k
notes:
  - Each instance has its own colour. The paper does not name its images, so these are others.
