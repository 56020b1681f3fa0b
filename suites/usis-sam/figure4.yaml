title: "USIS-SAM, Figure 4: where the salient instances are"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Figure 4 and Section 3.2
show: [location]
describe:
  - dataset: usis10k
    published: {places_under_1000_percent: 2.75, places_under_2000_percent: 22.5}
  - dataset: sis10k
    published: {places_under_1000_percent: 13.5, places_under_2000_percent: 32}
notes:
  - The paper finds USIS10K less drawn to the centre than SIS10K.
  - The paper does not say how its map is made; ours adds up masks. Its other figures put about 1,970 masks over the average place, which hardly leaves 77.5% of places with 2,000 or more, so it may count something else, such as boxes.
