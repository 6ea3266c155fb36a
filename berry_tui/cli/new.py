"""Write a new agent from a template or a shipped agent, with cases that pass. Nothing is overwritten.

templates:
  resident     an agent to chat with (the default)
  generator    one model request
  classifier   a choice among alternatives
  code         JavaScript, with no model
  flow         three routines: draft, review and finish

examples:
  berry new announce --template flow
  berry new helper --from assistant
"""

import os
import re
import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.hints import say
from berry_tui.base.home import Home, shipped_agents
from berry_tui.base.saved_text import read_saved
from berry_tui.base.values import to_json
from berry_tui.cli.options import user_path
from berry_tui.language.frontmatter import NAME, is_reserved
from berry_tui.language.manifest import Manifest

_TEMPLATES = Path(__file__).parents[1] / "authoring" / "templates"
_FIRST_INPUT = {
    "resident": "",
    "generator": "The launch moves to Friday, because the parts are late.",
    "classifier": "The site is down.",
    "code": "one two three",
    "flow": "Dark mode",
}
LONGEST_NAME = 100


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the new agent's")
    origin = parser.add_mutually_exclusive_group()
    origin.add_argument("-t", "--template", choices=list(_FIRST_INPUT), default="resident")
    origin.add_argument("--from", dest="original", metavar="AGENT", help="copy an agent that comes with Berry")
    parser.add_argument("--path", type=user_path, metavar="DIR", help="where to write; by default .berry/agents")


def run(options: Namespace) -> int:
    name, folder = options.name.removesuffix(".md"), options.path or Path(".berry", "agents")
    if not re.fullmatch(NAME["pattern"], name) or len(name) > LONGEST_NAME or is_reserved(name):
        raise Failure(
            "usage",
            f"{name[:LONGEST_NAME]!r} cannot name a routine. Use up to {LONGEST_NAME} {NAME['$comment']}, "
            "and not a host tool's name.",
        )
    if options.original:
        files = {folder / name / file: text for file, text in _copy(options.original, name).items()}
    else:
        files = {
            folder / template.stem.replace("NAME", name.rpartition(".")[2]): _filled(template.read_text("utf-8"), name)
            for template in sorted((_TEMPLATES / options.template).iterdir())
        }
    # A workspace's agent cannot replace one of these, so a new one of that name would never run.
    ahead = [] if options.path else [Home.find().agents, shipped_agents()]
    for path in files:
        rivals = (rival for tree in (folder, *ahead) for rival in tree.rglob(path.name) if path.suffix == ".md")
        if taken := path if os.path.lexists(path) else next((one for one in rivals if _names(one, name)), None):
            raise Failure("usage", f"{taken} exists already, so nothing was written. Choose another name.")
    _write(files)
    where = f" --path {shlex.quote(str(folder))}" if options.path else ""
    text = "" if options.original else _FIRST_INPUT[options.template]
    lines = [
        *(f"Wrote {path}" for path in files),
        "\nNext:",
        f"  berry test{where.replace(' --path', '', 1)}",
        f"  berry graph {name}{where}",
        f"  berry run {name} {shlex.quote(text)}{where}" if text else f"  berry chat {name}{where}",
    ]
    say("\n".join(lines))
    return 0


def _names(file: Path, name: str) -> bool:
    text = read_saved(file, errors="replace") if file.is_file() else ""
    return bool(re.search(rf"^name:\W*{re.escape(name)}", text, re.MULTILINE))


def _copy(original: str, name: str) -> dict[str, str]:
    """Its files, by name. Only the agent is renamed, since code calls its helpers by theirs."""
    tree = shipped_agents()
    agents = Manifest(tree).agents or []
    if original not in agents:
        raise Failure("usage", f"No agent {original!r} comes with Berry. Name one of {', '.join(agents)}.")
    files = {}
    for path in sorted([*tree.glob(f"{original}.*"), *tree.glob(f"{original}/*")]):
        text, file = path.read_text("utf-8"), path.name
        if file.startswith(f"{original}."):
            where = rf"(?<=\nname: ){original}\b" if path.suffix == ".md" else rf"(?<!berry run )\b{original}(?![\w.])"
            text = re.sub(where, _filled("NAME", name), text)
            file = name.rpartition(".")[2] + file.removeprefix(original)
        files[file] = text
    return files


def _filled(template: str, name: str) -> str:
    def as_yaml(found: re.Match[str]) -> str:
        whole = name + found[1]
        return to_json(whole) if whole[0].isdigit() or whole.lower() in ("true", "false", "null") else whole

    return re.sub(r"NAME(\w*)", as_yaml, template)


def _write(files: dict[Path, str]) -> None:
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise Failure("usage", f"Cannot write {error.filename}: {error.strerror}. Give another --path.") from error
