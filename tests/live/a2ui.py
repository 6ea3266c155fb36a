"""Publishes A2UI's own examples through the `berry` command, and prints each as a person sees it.

    python -m tests.live.a2ui [--cache FOLDER] [--berry COMMAND] [--save FOLDER] [--columns N,N] [EXAMPLE ...]

It needs npm, to fetch the package that holds the examples. None of the package's code is run.

Each example is shown in line mode and on the full screen. Surfaces are a tab at 40 columns and a side pane at 120; 99
columns give the widest pane that there is. The script fails if an example is refused, or if a word that line mode
prints is not whole on the screen. Whether the rest looks right is for the reader to judge.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

from berry_tui.base.home import Home
from berry_tui.protocol.surfaces import pointer
from berry_tui.protocol.surfaces.catalog import child_ids
from tests.support.harness import PORTS, js, write_routines
from tests.support.hosts import stop_host
from tests.support.terminal import ENTER, TAB, Terminal

PACKAGE, ARCHIVE = "@a2ui/web_core@0.18.0", "a2ui-web_core-0.18.0.tgz"
EXAMPLES = "package/src/v1_0/schemas/catalogs/basic/examples/"
ROWS = 70
ONLY_IN_LINE_MODE = re.compile(
    r"""(?mx)
      ^│\ {3}.* | ^│\ \S+:$  # Every tab, and the inside of a modal
    | (?<=\))\ !\ .* | /press\ \S+(\ !\ .*)? | \([\w.]+\)  # How to use a control, and its checks
    | (Image|Audio|Video): | http\S+ | <.*?> | _{4} | \[x] | ,\ from\ \S+\ to\ \S+
    """
)
ROUTINE = """
for (;;) {
  const { content: name } = await context.receive();
  try {
    for (const input of examples[name]) await tools.runtime.ui.publish({ surface: name, ...input });
    await tools.runtime.ui.publish({ surface: "end", components: [{ id: "root", component: "Text", text: "∎" }] });
  } catch (error) {
    await context.emit(`REFUSED ${name}: ${error.message}`);
  }
}
"""


def fetch(cache):
    """Each example's messages, by its name."""
    if not (cache / ARCHIVE).exists():
        cache.mkdir(parents=True, exist_ok=True)
        subprocess.run(["npm", "pack", "--silent", "--ignore-scripts", PACKAGE], cwd=cache, check=True)
    with tarfile.open(cache / ARCHIVE) as archive:
        files = (file for file in archive if file.name.startswith(EXAMPLES))
        return dict(sorted((Path(file.name).stem, json.load(archive.extractfile(file))["messages"]) for file in files))


def publications(messages):
    """The inputs of `runtime.ui.publish` that say what the messages do: one for each that leaves the tree whole."""
    components, data = {}, {}
    for message in messages:
        body = next(value for key, value in message.items() if key != "version")
        components |= {component["id"]: component for component in body.get("components", ())}
        data = body.get("dataModel", data)
        if "value" in body:
            data = with_value(data, pointer.steps(body.get("path", "").rstrip("/")), body["value"])
        if components and all(child in components for one in components.values() for child in child_ids(one)):
            events = (pointer.read(component, "/action/event/name") for component in components.values())
            actions = {name: {"send": True} for name in events if name}
            yield {"components": list(components.values()), "data": data, "actions": actions}


def with_value(data, steps, value):
    if not steps:
        return value
    step, *rest = steps
    if isinstance(data, list):
        index = int(step)
        return [*data[:index], with_value(pointer.read(data, f"/{step}"), rest, value), *data[index + 1 :]]
    return {**(data or {}), step: with_value((data or {}).get(step), rest, value)}


def in_line_mode(command, name):
    done = subprocess.run(command, input=f"{name}\n", capture_output=True, text=True, timeout=120)
    if "┌ end" not in done.stdout:
        return f"REFUSED\n{done.stdout}{done.stderr}"
    return "┌" + done.stdout.partition("┌ end")[0].rpartition("┌")[2].rstrip()


def on_the_screen(command, name, columns):
    with Terminal(program=command, columns=columns, rows=ROWS) as window:
        window.wait_for("Write a message", 60)
        window.paste(name)
        window.wait_for(f"› {name}")
        window.send(ENTER)
        window.wait_until(lambda: "∎" in window.text or "Surfaces" in window.text, 60, "the surface")
        if "∎" not in window.text:
            window.send(TAB)
        # A frame is written from the top down, so all that is above the last surface has been drawn.
        window.wait_for("∎", 60)
        lines = window.text.split("\n")
    end = next(y for y, line in enumerate(lines) if "∎" in line)
    left = lines[end].index("∎")
    return "\n".join(line[left:] for line in lines[2 : end - 2])


def missing_words(text, screen):
    """The words of line mode that the screen does not show whole, but for those that only line mode has."""
    text = ONLY_IN_LINE_MODE.sub("", text)
    return [word for word in re.findall(r"\w(?:[\w,.@/:-]*\w)?", text.partition("\n")[2]) if word not in screen]


def show(name, command, options):
    """Prints or saves one example, and gives its faults."""
    views = {"line mode": (text := in_line_mode(command, name))}
    faults = [f"{name} was refused"] if text.startswith("REFUSED") else []
    for columns in () if faults else options.columns.split(","):
        views[f"{columns} columns"] = screen = on_the_screen(command, name, int(columns))
        if missing := missing_words(text, screen):
            faults.append(f"{name} at {columns} columns does not show {missing}")
    page = "".join(f"===== {name}, {title} =====\n{view}\n\n" for title, view in views.items())
    if options.save:
        options.save.mkdir(parents=True, exist_ok=True)
        (options.save / f"{name}.txt").write_text(page)
    else:
        print(page, end="", flush=True)
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="EXAMPLE", help="by default, all of them")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "live-cache"))
    parser.add_argument("--berry", default=Path(sys.executable).with_name("berry"), help="the command to try")
    parser.add_argument("--save", type=Path, help="write a file for each example here, and do not print them")
    parser.add_argument("--columns", default="40,99,120", help="the widths of the terminal")
    options = parser.parse_args()
    examples = fetch(options.cache)
    if unknown := set(options.names) - examples.keys():
        parser.error(f"there is no example {unknown.pop()}. Choose from {', '.join(examples)}")
    names, faults = options.names or list(examples), []
    options.save, options.berry = options.save and options.save.resolve(), Path(options.berry).absolute()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        home = Home.at(Path(scratch, "berry"))
        inputs = json.dumps({name: list(publications(examples[name])) for name in names})
        routine = js(f"const examples = {inputs};{ROUTINE}", "runtime.ui.publish", port=PORTS)
        write_routines(Path("routines"), {"show": routine})
        os.environ.update(BERRY_HOME=str(home.data), BERRY_LOCAL_SERVERS="")
        try:
            for name in names:
                faults += show(name, [options.berry, "chat", "show", "--path", "routines"], options)
        finally:
            stop_host(home)
    if faults:
        sys.exit("\n".join(faults))
    print(f"All {len(names)} were accepted, with their words whole.")


if __name__ == "__main__":
    main()
