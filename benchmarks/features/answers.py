"""Awkward replies, each through every interface: the time from the model's first delta until the end is out."""

import json
import random
import time
from collections.abc import Callable
from functools import partial

from benchmarks.answer_model import Answer, ReadyAnswer, marker
from benchmarks.features.case import Case
from benchmarks.pipe import PATIENCE_SECONDS
from benchmarks.prose import prose
from benchmarks.results import Figures
from benchmarks.rig import Rig

DELTA_CHARACTERS = 64


def fence(characters: int) -> str:
    line = "    total_{0:06} = scale(items[{0:06}], 'label {0:06}') + 0.5  # sum\n"
    return "```python\n" + "".join(map(line.format, range(characters // len(line.format(0))))) + "```"


def table(rows: int) -> str:
    chance = random.Random(4)
    body = "".join(f"\n| {row} | {prose(chance, 12)} | **{prose(chance, 30)}** |" for row in range(rows))
    return f"| Row | Name | Note |\n|---|---|---|{body}"


def line(characters: int) -> str:
    return prose(random.Random(5), characters)


def cjk(characters: int) -> str:
    chance, letters = random.Random(6), [chr(point) for point in range(0x4E00, 0x5A00)]
    return "\n\n".join("".join(chance.choices(letters, k=199)) + "。" for _ in range(characters // 200))


def on_screen(rig: Rig, answer: Answer, *arguments: str) -> Figures:
    terminal = rig.chat("chat", *arguments)
    terminal.submit(answer.prompt)
    terminal.wait(lambda: answer.last in answer.sent, PATIENCE_SECONDS)
    rig.tree.settle(60)  # Emulation would take the CPU from Berry.
    return rig.figures(terminal.when_shown(answer.last, poll=0.2) - answer.began)


def in_line_mode(rig: Rig, answer: Answer) -> Figures:
    return on_screen(rig, answer, "--plain")


def by_command(rig: Rig, answer: Answer) -> Figures:
    """This one includes the command's start."""
    return rig.command("run", "chat", answer.prompt, prints=answer.last)


def by_api(rig: Rig, answer: Answer) -> Figures:
    rig.program("chat").ask(answer.prompt, answer.last)
    return rig.figures(time.monotonic() - answer.began)


def by_acp(rig: Rig, answer: Answer) -> Figures:
    pipe = rig.piped("acp", "chat")

    def request(method: str, until: str, **parameters: object) -> dict:
        message = {"jsonrpc": "2.0", "id": method, "method": method, "params": parameters}
        return json.loads(pipe.ask(json.dumps(message), until))["result"]

    request("initialize", "protocolVersion", protocolVersion=1)
    session = request("session/new", '"session/new"', cwd=str(rig.folder), mcpServers=[])["sessionId"]
    request("session/prompt", "end_turn", sessionId=session, prompt=[{"type": "text", "text": answer.prompt}])
    return rig.figures(time.monotonic() - answer.began)


def _measure(write: Callable[[int], str], receive: Callable[[Rig, Answer], Figures], rig: Rig, size: int) -> Figures:
    answer = ReadyAnswer(900, f"{write(size)}\n\nDone {marker(900, 0)}.", step=DELTA_CHARACTERS)
    return receive(rig, rig.answers.add(answer))


_TEXTS = {fence: 200_000, table: 2000, line: 1_000_000, cjk: 100_000}
_INTERFACES = {"tui": on_screen, "plain": in_line_mode, "run": by_command, "api": by_api, "acp": by_acp}
CASES = [
    Case(f"{write.__name__}-{interface}", partial(_measure, write, receive), (size, 10 * size))
    for write, size in _TEXTS.items()
    for interface, receive in _INTERFACES.items()
]
