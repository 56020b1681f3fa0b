title: "USIS-SAM, Table 6: parameters by component"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 6
dataset: usis10k
cost_only: true
metrics: []
rows:
  - label: USIS-SAM
    method: usis-sam
    components: {SAM: 641.0 M, UA-ViT: 30.5 M, SFPG: 29.5 M}
notes:
  - The paper's 30.5 M and 29.5 M do not match the released network. It builds 13 adapter sets (31,990,400 parameters) and runs 12 (29,529,600), and its SFPG has 25,051,490.
