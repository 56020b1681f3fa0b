title: "UWSegFormer, Figure 4: the classes of SUIM and DUT"
source: UWSegFormer (arXiv 2503.23422), Figure 4 and Section 4.1
show: [overview, balance, classes]
describe:
  - dataset: suim
    published: {images: 1635, classes: 6}
    definitions:
      BW: Background water, with plants and sea-floor
      HD: Divers
      WR: Wrecks and ruins
      RO: Robots and instruments
      RI: Reefs and invertebrates
      FV: Fish and other vertebrates
  - dataset: dut
    published: {images: 1487, classes: 5}
    definitions: {BW: Background water, SC: Sea cucumber, SU: Sea urchin, SL: Scallop, SF: Starfish}
notes:
  - The paper's text says that the figure counts each class, and not in what unit, so regions, images and pixels are all given. No number is read off its chart.
  - The published images are the sums of the paper's splits, 1,525 + 110 and 1,380 + 107.
