"""What runs in OpenMMLab's interpreter. It is valid on Python 3.10, and imports nothing else of harness."""
