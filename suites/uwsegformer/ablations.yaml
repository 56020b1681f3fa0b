title: The ablations of UWSegFormer
include: [table1.yaml, table2.yaml, table3.yaml, table4.yaml, figure5.yaml, table5.yaml]
