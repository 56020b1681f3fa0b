title: The ablations of USIS-SAM
include: [table3.yaml, table7.yaml, table8.yaml]
