title: "USIS-SAM, Table 1: salient instance datasets"
source: Lian et al., USIS-SAM (ICML 2024, arXiv 2406.06039), Table 1
show: [overview]
describe:
  - label: ILSO
    about: {Year: 2017, Task: SIS, Class labels: "no"}
    published: {images: 2000, most_objects: 8}
  - label: SOC
    about: {Year: 2018, Task: SIS, Class labels: "yes"}
    published: {images: 3000, most_objects: 8}
  - dataset: sis10k
    about: {Year: 2023, Task: SIS, Class labels: "no"}
    published: {images: 10300, most_objects: 9}
  - dataset: usis10k
    about: {Year: 2024, Task: USIS, Class labels: "yes"}
    published: {images: 10632, most_objects: 9}
notes:
  - SIS is salient instance segmentation, and USIS the same under water. Year, task and class labels are the paper's cells.
  - ILSO and SOC are not among the datasets here, so they have published numbers only.
