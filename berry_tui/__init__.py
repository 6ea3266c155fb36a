"""Berry: a terminal chat client for agents that stay."""

import os
import time

__version__ = "0.2.0"

# `base/own_code.py` tells from these whether Berry's files are still the ones that this process loaded.
LOADED_AT = time.time()
LOADED_FOLDER_INODE = os.stat(__path__[0]).st_ino  # noqa: PTH116 - pathlib is slow to load.
