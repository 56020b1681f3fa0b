# harness run suites/my-data.yaml --data NAME=FOLDER [--max-gflops N] [--min-fps N]
title: A shortlist of methods on your data
include: [my-data/semantic.yaml, my-data/instance.yaml]
