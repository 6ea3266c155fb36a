"""From starting the chat to the first word of the embedded engine, on a first start and on later ones.

    python -m benchmarks.first_word MODEL.gguf [--berry COMMAND] [--typing SECONDS]

Each start has a new host, a new engine and a new session, in the same home.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.isolation import isolate
from benchmarks.places import BERRY, environment
from benchmarks.processes import ProcessTree
from benchmarks.terminal import Terminal

QUESTION = "In one word, what is the capital of France?"
SIGNS = ("Writing", "Paris")
"""The status shows any reply that has begun, a wrong one too. A right one can be over before that is drawn."""
PATIENCE_SECONDS = 1800


def start(options: argparse.Namespace, home: Path) -> str:
    variables = environment(home)
    del variables["PYTHONPATH"]  # Another version of Berry must run its own code.
    tree, began = ProcessTree(), time.monotonic()
    terminal = Terminal([options.berry, "--model", f"local/{options.model.absolute()}"], variables, home / "project")
    try:
        terminal.when_live("›")
        time.sleep(options.typing)
        sent = terminal.submit(QUESTION)
        terminal.wait(lambda: any(sign in terminal.text() for sign in SIGNS), PATIENCE_SECONDS, poll=0.05)
        shown, cpu_seconds = time.monotonic(), tree.cpu_seconds()
        # The next host would take up a turn that was cut off, ahead of the one that is measured.
        terminal.wait(lambda: "esc to interrupt" not in terminal.text(), PATIENCE_SECONDS, poll=0.05)
        return f"{shown - began:.1f} s from the start, {shown - sent:.1f} s from Enter, {cpu_seconds:.1f} s of CPU"
    finally:
        terminal.close()
        tree.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--berry", default=BERRY, help="the command to measure")
    parser.add_argument("--typing", type=float, default=0, help="seconds to wait before the message is sent")
    parser.add_argument("--starts", type=int, default=2)
    options = parser.parse_args()
    isolate(required=False)
    with TemporaryDirectory() as home:
        Path(home, "project").mkdir()
        for number in range(1, options.starts + 1):
            print(f"start {number}: {start(options, Path(home))}", flush=True)


if __name__ == "__main__":
    main()
