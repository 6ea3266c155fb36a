"""python -m tests.simulation --crashes 10000"""

import argparse
import asyncio
import itertools
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.simulation.crashing import simulate


async def main(wanted, first_seed):
    crashes = 0
    for seed in itertools.count(first_seed):
        with TemporaryDirectory() as folder:
            crashes += await simulate(seed, Path(folder))
        print(f"seed {seed}: {crashes} crashes so far, all recovered", flush=True)
        if crashes >= wanted:
            return


parser = argparse.ArgumentParser(description="Crash generated compositions at every commit boundary.")
parser.add_argument("--crashes", type=int, default=10_000)
parser.add_argument("--seed", type=int, default=0, help="the first composition")
arguments = parser.parse_args()
os.environ["BERRY_LOCAL_SERVERS"] = ""
asyncio.run(main(arguments.crashes, arguments.seed))
