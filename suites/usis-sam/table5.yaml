title: "USIS-SAM, Table 5: the classes of USIS10K"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 5
show: [classes]
describe:
  - dataset: usis10k
    definitions:
      fish: Any vertebrate, turtles included
      reefs: Coral, and other invertebrates
      aquatic plants: Vegetation
      wrecks/ruins: Sunken or broken man-made things
      human divers: People, with the gear that they carry
      robots: Autonomous and remotely operated vehicles
      sea-floor: Rock and reef on the bottom
notes:
  - What each class covers is the paper's definition in our words. Its table has no numbers; all counts are measured.
