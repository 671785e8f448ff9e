"""With this folder on PYTHONPATH, every process knows the kind `toy`."""

from pathlib import Path

import equiloop.analyses

equiloop.analyses.__path__.append(str(Path(__file__).parent))
equiloop.analyses.KINDS += ("toy",)
