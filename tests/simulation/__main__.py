"""python -m tests.simulation --crashes 10000"""

import argparse
import asyncio
import itertools
import os
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.simulation.compositions import Composition
from tests.simulation.crashing import simulate

IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
"""The crashes are simulated, so waiting for a real disk would prove nothing more."""


async def main(wanted, first_seed):
    crashes, kinds = 0, Counter()
    for count, seed in enumerate(itertools.count(first_seed), 1):
        composition = Composition(seed, chat=seed % 5 != 4)
        with TemporaryDirectory(dir=IN_MEMORY) as folder:
            crashes += await simulate(composition, Path(folder))
        kinds.update(composition.steps.values())
        print(f"seed {seed}: {crashes} crashes of {count} compositions so far, all recovered", flush=True)
        if crashes >= wanted:
            break
    print("Steps:", ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()))


parser = argparse.ArgumentParser(description="Crash generated compositions at every commit boundary.")
parser.add_argument("--crashes", type=int, default=10_000)
parser.add_argument("--seed", type=int, default=0, help="the first composition")
arguments = parser.parse_args()
os.environ["BERRY_LOCAL_SERVERS"] = ""
asyncio.run(main(arguments.crashes, arguments.seed))
