"""python -m tests.faults --kills 200"""

import argparse
import asyncio
import shutil
from pathlib import Path
from tempfile import mkdtemp

from berry_tui.base.home import Home
from berry_tui.models.engine.weights import TINY
from tests.faults.killing import kill_under_load

parser = argparse.ArgumentParser(description="Kill each kind of Berry process under load, and check what is left.")
parser.add_argument("--kills", type=int, default=200)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--weights", type=Path, default=TINY.path(Home.find()), help=f"the file of {TINY.name}")
arguments = parser.parse_args()
weights = arguments.weights.resolve() if arguments.weights.exists() else None
if not weights:
    print(f"The engine is left out, since there is no {arguments.weights}.")
folder = Path(mkdtemp(prefix="berry-faults-")).resolve()
print(f"Working in {folder}, which is kept if a check fails.", flush=True)
for counts in asyncio.run(kill_under_load(folder, arguments.kills, arguments.seed, weights)):
    print(", ".join(f"{name}: {count}" for name, count in counts.items()))
print("Nothing was lost or doubled, no process is left, and the database is whole.")
shutil.rmtree(folder)
