"""python -m tests.soak --minutes 60"""

import argparse
import asyncio
import shutil
import sys
from pathlib import Path
from tempfile import mkdtemp

from tests.soak.soaking import Sample, medians, not_flat, soak

parser = argparse.ArgumentParser(description="Keep a real host lightly busy, and check that nothing grows.")
parser.add_argument("--minutes", type=float, default=60, help="at least 1")
arguments = parser.parse_args()
folder = Path(mkdtemp(prefix="berry-soak-")).resolve()
print(f"Working in {folder}, which is kept if a check fails.", flush=True)
samples, share, counts = asyncio.run(soak(folder, max(arguments.minutes, 1)))
print("".join(f"{name:>14}" for name in Sample._fields))
for row in medians(samples, 6):
    print("".join(f"{value:>14.1f}" for value in row))
print(", ".join(f"{name}: {count}" for name, count in counts.items()))
print(f"The host and its commands used {share:.1%} of a core.")
if growth := not_flat(samples):
    sys.exit(f"Not flat: {'; '.join(growth)}.")
print("All is flat.")
shutil.rmtree(folder)
