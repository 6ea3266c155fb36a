"""Make the manual's pictures from the running app. In the repository's root: python -m docs.pictures.make [NAME…]"""

import json
import os
import subprocess
import sys
import tempfile
import unicodedata
from collections import defaultdict
from contextlib import contextmanager
from html import escape
from itertools import groupby
from pathlib import Path

from berry_tui.base.home import Home
from tests.support.harness import run_command
from tests.support.hosts import stop_host
from tests.support.model_server import Call, HttpError, ModelServer
from tests.support.processes import eventually
from tests.support.terminal import ENTER, TAB, Terminal, control

COLUMNS, ROWS, WIDE, HIGH, MARGIN = 110, 30, 9, 19, 12
ARMS = {"LEFT": (-1, 0), "RIGHT": (1, 0), "UP": (0, -1), "DOWN": (0, 1)}
# As the left, top, width and height of the part of a cell that is filled.
BLOCKS = {"▀": (0, 0, 1, 0.5), "▄": (0, 0.5, 1, 0.5), "░": (0, 0, 1, 1)}
BLOCKS |= {block: (0, 0, eighths / 8, 1) for eighths, block in enumerate("▏▎▍▌▋▊▉█", 1)}
BASKET = '''"""What a customer is about to buy."""

from prices import price_of


def total(items):
    amount = sum(price_of(item) * item.count for item in items)
    return round(amount, 2)


def is_empty(items):
    return not any(item.count for item in items)


def receipt(items):
    lines = [f"{item.count} x {item.name}" for item in items]
    lines.append("Total: " + str(total(items)))
    return "\\n".join(lines)
'''


def box(x, y, wide, high, colour, opacity=1):
    place = f'x="{x * WIDE:g}" y="{y * HIGH:g}" width="{wide * WIDE:g}" height="{high * HIGH:g}"'
    return f'<rect {place} fill="#{colour}"' + f' opacity="{opacity}"' * (opacity < 1) + "/>"


def line(x, y, name):
    """Lines are drawn, since few fonts join them."""
    words = name.replace("HORIZONTAL", "LEFT RIGHT").replace("VERTICAL", "UP DOWN").split()
    middle = f"{(x + 0.5) * WIDE:g} {(y + 0.5) * HIGH:g}"
    ends = [
        f"{(x + 0.5 + across / 2) * WIDE:g} {(y + 0.5 + down / 2) * HIGH:g}"
        for word, (across, down) in ARMS.items()
        if word in words
    ]
    return f"M{ends[0]}Q{middle} {ends[1]}" if "ARC" in words else "".join(f"M{middle}L{end}" for end in ends)


def glyph(x, y, cell):
    """Each is placed alone, so that columns stay straight in whatever font the reader has."""
    if cell.data in BLOCKS:
        left, top, wide, high = BLOCKS[cell.data]
        return box(x + left, y + top, wide, high, cell.fg, 0.25 if cell.data == "░" else 1)
    style = ' font-weight="bold"' * cell.bold + ' font-style="italic"' * cell.italics
    return f'<text x="{(x + 0.5) * WIDE:g}" y="{y * HIGH + 14}" fill="#{cell.fg}"{style}>{escape(cell.data)}</text>'


def save(terminal, name):
    terminal.wait_until(lambda: terminal.output.rfind("\x1b[?2026h") <= terminal.output.rfind("\x1b[?2026l"))
    assert tempfile.gettempdir() not in terminal.text
    shapes, lines, ground = [], defaultdict(str), terminal.screen.buffer[0][0].bg
    columns, rows = terminal.screen.columns, terminal.screen.lines
    for y in range(rows):
        cells = [terminal.screen.buffer[y][x] for x in range(columns)]
        cells = [cell._replace(fg=cell.bg, bg=cell.fg) if cell.reverse else cell for cell in cells]
        for colour, run in groupby(range(columns), lambda x, cells=cells: cells[x].bg):
            if colour != ground:
                shapes.append(box((run := list(run))[0], y, len(run), 1, colour))
        for x, cell in enumerate(cells):
            if "─" <= cell.data <= "╿":
                lines[cell.fg] += line(x, y, unicodedata.name(cell.data))
            elif cell.data.strip():
                shapes.append(glyph(x, y, cell))
    # One path for each colour, or the joints would show when the picture is scaled.
    shapes += [f'<path d="{path}" stroke="#{colour}"/>' for colour, path in lines.items()]
    size = f'width="{columns * WIDE + 2 * MARGIN}" height="{rows * HIGH + 2 * MARGIN}"'
    Path(__file__).with_name(name).write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} '
        f'viewBox="0 0 {columns * WIDE + 2 * MARGIN} {rows * HIGH + 2 * MARGIN}">'
        "<style>g rect{shape-rendering:crispEdges}path{fill:none;stroke-width:1.4}"
        'text{font:15px "DejaVu Sans Mono",Menlo,Consolas,monospace;text-anchor:middle}'
        "[font-weight]{font-weight:bold}[font-style]{font-style:italic}</style>"
        f'<rect {size} rx="10" fill="#{ground}"/>'
        f'<g transform="translate({MARGIN} {MARGIN})">{"".join(shapes)}</g></svg>\n',
        "utf-8",
    )


def tour(folder):
    with Terminal("chat", "tour", cwd=folder, columns=COLUMNS, rows=ROWS) as terminal:
        terminal.wait_for("one-minute tour")
        terminal.send(f"Show me around{ENTER}")
        terminal.wait_for("2/10")
        terminal.send(f"Can I talk while they work?{ENTER}")
        terminal.wait_for("tab to answer")
        terminal.send("My draft stays mine while the question waits")
        terminal.wait_for("question waits")
        terminal.wait_for("7/10")
        save(terminal, "tour.svg")


def touch(folder, *names):
    for name in names:
        with (folder / name).open("a") as file:
            file.write("A line.\n")


def make_repository(folder):
    touch(folder, "basket.py", "prices.py", "README.md")
    for arguments in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        identity = ["-c", "user.name=berry", "-c", "user.email=berry@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def watcher(folder):
    make_repository(folder)
    touch(folder, "notes.txt")
    with Terminal("chat", "watcher", cwd=folder, columns=COLUMNS, rows=ROWS) as terminal:
        terminal.wait_for("Watches a command")
        terminal.send(f"git status --short every 30s{ENTER}")
        terminal.wait_for("to schedule")
        terminal.send(f"{TAB}2")
        terminal.wait_for("Watching git")
    (folder / "notes.txt").rename(folder / "CHANGELOG.md")
    touch(folder, "basket.py", "prices.py")
    eventually(lambda: "needs you" in run_command("sessions").stdout, 60)
    with Terminal("--continue", cwd=folder, columns=COLUMNS, rows=ROWS) as terminal:
        for text in ("shop main", "Check now", "prices.py", "tab to answer", "ctrl+s overview"):
            terminal.wait_for(text)
        save(terminal, "watcher.svg")


def review(folder):
    def does(tool, **input):
        return {"calls": [{"name": tool, "input": input}]}

    (folder / "basket.py").write_text(BASKET)
    (folder / "README.md").write_text("# Shop\n\nPrices are in dollars.\n")
    edits = [
        {"old": "def total(items):", "new": "def total(items, discount=0):"},
        {"old": "round(amount, 2)", "new": "round(amount * (1 - discount), 2)"},
        {"old": '"Total: " + str(total(items))', "new": 'f"Total: {total(items):.2f}"'},
    ]
    test = "from basket import total\n\n\ndef test_empty():\n    assert total([], 0.1) == 0\n"
    replies = {
        "assistant": [
            does("files.edit", path="README.md", old="dollars", new="euros"),
            {"text": "It says euros now."},
            does("files.edit", path="basket.py", edits=edits),
            does("worker", task="Write tests"),
            {"text": "A worker is writing the tests."},
            {"text": "The tests are written."},
        ],
        "worker": [does("files.write", path="test_basket.py", content=test), {"text": "Written."}],
    }
    (script := folder.parent / "replies.json").write_text(json.dumps(replies))
    with Terminal("--replies", script, cwd=folder, columns=COLUMNS, rows=ROWS) as terminal:
        terminal.wait_for("● assistant")
        for message, reply in (("Price it in euros", "Changed 1 file"), ("Add a discount", "tests are written")):
            terminal.send(f"{message}{ENTER}")
            terminal.wait_for(reply)
        terminal.send(f"/diff{ENTER}")
        for text in ("A test_basket.py", "v all files", "discount=0"):
            terminal.wait_for(text)
        terminal.send(ENTER)
        terminal.wait_for("undo hunk")
        save(terminal, "review.svg")


@contextmanager
def agents_at_work(shop):
    """Berry's own agents in three folders. Only the model's replies are scripted."""
    blog, api = shop.with_name("blog"), shop.with_name("api")
    jobs = {
        "Explain the retry logic": (api, ["It tries three times, and doubles the wait after each failure."]),
        "Fix the rounding of totals": (
            shop,
            [
                Call(
                    "files_write",
                    {"path": "money.py", "content": "def cents(amount):\n    return round(amount * 100)\n"},
                ),
                "Totals are now added up in cents, so nothing is rounded twice.",
            ],
        ),
        "Translate the launch post": (
            blog,
            [Call("files_read", {"path": "launch.md"}), HttpError(400, "Invalid image")],
        ),
        "Find the flaky login test": (api, [Call("files_list"), Call("process_run", {"command": "sh tests.sh login"})]),
        "Draft the release notes": (blog, [Call("files_list"), "The draft is ready. Shall I mention the new prices?"]),
    }

    def respond(body):
        asked = [json.dumps(message) for message in body["messages"] if message["role"] == "user"]
        replies = next(replies for job, (_, replies) in jobs.items() if job in "".join(asked))
        size = len(json.dumps(body)) // 4
        model.usage = {"prompt_tokens": size, "completion_tokens": 400, "total_tokens": size + 400}
        return replies[min(len(replies) - 1, sum(message["role"] == "assistant" for message in body["messages"]))]

    def start(folder, name, agent, text, title, state, *options):
        run_command("start", agent, text, "--name", name, *options, cwd=folder).check_returncode()
        run_command("sessions", "rename", name, title).check_returncode()
        until(name, state)

    def until(name, state):
        eventually(lambda: (name, state) in {(row["id"], row["state"]) for row in status()}, 60)

    def status():
        return json.loads(run_command("status", "--json").stdout)

    for folder in (blog, api):
        folder.mkdir()
    make_repository(shop)
    touch(blog, "launch.md")
    (api / "tests.sh").write_text("sleep 3600\n")
    grants = ("--grant", "process.run", "--grant", "runtime.schedule.create", "--grant", "files.write")
    with ModelServer(respond) as model:
        model.configure(Home.find(), model="price = {input = 15, output = 75}")
        config = Home.find().config_file
        config.write_text(config.read_text().replace("test", "gateway"))
        states = ("done", "done", "failed", "working", "needs_you")
        for number, ((job, (folder, _)), state) in enumerate(zip(jobs.items(), states, strict=True)):
            start(folder, f"job{number}", "assistant", job, job, state, *grants)
        start(blog, "posts", "watcher", "ls every 90s", "Look for new posts", "waiting", *grants)
        start(shop, "tree", "watcher", "git status --short every 10s", "Watch the working tree", "waiting", *grants)
        touch(shop, "basket.py", "prices.py")
        until("tree", "needs_you")
        yield


def overview(folder):
    with agents_at_work(folder), Terminal("--resume", "job0", cwd=folder, columns=130, rows=30) as terminal:
        terminal.wait_for("three times")
        terminal.send(control("s"))
        for text in ("2 need you", "Check now", "tab to answer"):
            terminal.wait_for(text)
        save(terminal, "overview.svg")


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    for scene in (tour, watcher, review, overview):
        if sys.argv[1:] and scene.__name__ not in sys.argv[1:]:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(HOME=scratch, BERRY_HOME=f"{scratch}/home", BERRY_LOCAL_SERVERS="", BERRY_NOTIFY="")
            (folder := Path(scratch, "shop")).mkdir()
            try:
                scene(folder)
            finally:
                stop_host(Home.find())
