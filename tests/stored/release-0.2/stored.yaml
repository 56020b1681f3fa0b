include: [semantic.yaml, instance.yaml]
