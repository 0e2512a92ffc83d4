"""The command line and the campaign."""

import os
import sys

# PYTHONPATH selects the TVM under test, and may also hold a user's own `program.py` or `corpus.py`.
sys.path.insert(0, os.path.dirname(os.path.dirname(__file__)))
