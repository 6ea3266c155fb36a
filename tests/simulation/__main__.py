"""python -m tests.simulation --crashes 10000"""

import argparse
import asyncio
import itertools
import os
from collections import Counter

from tests.simulation.compositions import Composition
from tests.simulation.crashing import simulate


async def main(wanted, first_seed, stride):
    crashes, kinds = 0, Counter()
    for count, seed in enumerate(itertools.count(first_seed), 1):
        composition = Composition(seed, chat=seed % 5 != 4, hosted=seed % 5 != 3)
        crashes += await simulate(composition, stride=stride)
        kinds.update(composition.steps.values())
        print(f"seed {seed}: {crashes} crashes of {count} compositions so far, all recovered", flush=True)
        if crashes >= wanted:
            break
    print("Steps:", ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()))


parser = argparse.ArgumentParser(description="Crash generated compositions at every commit boundary.")
parser.add_argument("--crashes", type=int, default=10_000)
parser.add_argument("--seed", type=int, default=0, help="the first composition")
parser.add_argument(
    "--stride", type=int, default=1, help="crash at only every Nth boundary, to reach more compositions"
)
arguments = parser.parse_args()
os.environ["BERRY_LOCAL_SERVERS"] = ""
asyncio.run(main(arguments.crashes, arguments.seed, arguments.stride))
