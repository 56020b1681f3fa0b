"""Prints the path of this interpreter, for tests that keep a script running beside them."""

import sys

print(sys.executable)
