title: "USIS-SAM, Table 6: parameters by component"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 6
dataset: usis10k
cost_only: true
metrics: []
rows:
  - label: USIS-SAM
    method: usis-sam
    components: {SAM: 641.0 M, UA-ViT: 30.5 M, SFPG: 29.5 M}
claims:
  - text: Only a small part is trained, the table's 60.0 M parameters at most
    where: Appendix B.2
    row: USIS-SAM
    metric: trainable_params
    reaches: 60000000
published_notes:
  - text: >-
      The released network has other counts than 30.5 M and 29.5 M. It builds 13 adapter sets (31,990,400 parameters)
      and runs 12 (29,529,600), and its SFPG has 25,051,490.
    source: LiamLian0727/USIS10K, project/our/our_model; our count
  - text: >-
      The text says that 9.3% of all parameters are trained. The table's 60.0 M are that share of SAM's 641.0 M, and
      8.6% of the total.
    source: arXiv 2406.06039, Appendix B.2 and Table 6
