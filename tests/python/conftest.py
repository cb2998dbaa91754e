"""Lets these tests share the harness of the folder above."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))
