title: "USIS-SAM, Figure 5: channel intensity in USIS10K"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Figure 5
show: [channels]
describe:
  - dataset: usis10k
notes:
  - The paper finds red the weakest channel. Its text gives no numbers.
