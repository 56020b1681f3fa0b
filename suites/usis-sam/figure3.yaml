title: "USIS-SAM, Figure 3: classes, counts, sizes and contrast"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Figure 3 and Section 3.2
show: [balance, counts, sizes, contrast]
describe:
  - dataset: usis10k
    published:
      images_over_3: 1731
      images_over_3_percent: 16.3
      mean_area: 34336
      mean_area_percent: 10.3
      small: 3053
      small_percent: 16.0
      large: 1733
      large_percent: 9.1
  - dataset: sis10k
    published: {images_over_3: 1038, images_over_3_percent: 10.1}
notes:
  - The published numbers are those in the paper's text. None is read off its charts.
  - The paper finds USIS10K's global contrast a little above SIS10K's, and its local contrast below. It states neither its bins nor the form of its distance, so compare the order of the datasets and not the values.
