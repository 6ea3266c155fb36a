"""The chat on another machine, over a real ssh link with a delay, beside the same chat here."""

import argparse
import statistics
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.answer_model import Answer, AnswerModel, markdown
from benchmarks.places import BERRY, RESULTS, configure_berry, environment
from benchmarks.processes import ProcessTree
from benchmarks.results import Figures, Results, percentiles
from benchmarks.rig import PROMPT
from benchmarks.terminal import Terminal
from tests.support.sshd import another_machine

STREAM_SECONDS, RATE = 4, 500


def chat(model: AnswerModel, delay_ms: int | None) -> Figures:
    """With no delay given, the chat is a local one."""
    with TemporaryDirectory() as folder, another_machine(Path(folder)) as far, closing(ProcessTree()) as tree:
        for home in (Path(folder), far.user_folder):
            configure_berry(home, mock=model.url)
        variables = environment(Path(folder))
        variables["PATH"] = f"{far.ssh_folder}:{variables['PATH']}"
        far.link.delay = (delay_ms or 0) / 2000
        command = [BERRY] if delay_ms is None else [BERRY, "--host", far.address]
        with closing(Terminal(command, variables, far.folder)) as terminal:
            terminal.when_live(PROMPT)
            replies = [_reply(model, terminal, Answer(turn, markdown(turn, 400))) for turn in range(900, 906)]
            figures = {"reply_ms": 1000 * statistics.median(replies[1:])}
            figures["large_reply_ms"] = 1000 * _reply(model, terminal, Answer(910, markdown(910, 400_000), step=4000))
            tree.settle(10)
            answer = model.add(Answer(911, markdown(911, 4 * RATE * STREAM_SECONDS), RATE))
            terminal.submit(answer.prompt)
            terminal.wait(lambda: answer.began)
            return figures | percentiles("key", list(terminal.type_keys(50, STREAM_SECONDS).values()))


def _reply(model: AnswerModel, terminal: Terminal, answer: Answer) -> float:
    began = terminal.submit(model.add(answer).prompt)
    seconds = terminal.when_shown(answer.last) - began
    time.sleep(0.3)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.remote", description=__doc__)
    parser.add_argument("--delay-ms", type=int, default=100, help="there and back")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--json", type=Path, default=RESULTS / "remote.json")
    options = parser.parse_args()
    model, results = AnswerModel(), Results(options.json)
    for column, delay in (("local", None), ("remote", options.delay_ms)) * options.runs:
        results.add("chat", column, chat(model, delay))
    results.print_medians(["local", "remote"])
    results.compare("Key echo during a stream, p95", ("chat.key_p95_ms", "remote"), [("chat.key_p95_ms", "local")], 1.1)
    return results.finish()


if __name__ == "__main__":
    sys.exit(main())
