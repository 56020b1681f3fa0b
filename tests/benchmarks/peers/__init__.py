"""Our speed on a CPU beside OpenMMLab, segment-anything and pycocotools: `python -m tests.benchmarks.peers --help`."""
