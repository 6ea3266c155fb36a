"""Read how to design with routines. A routine can load the same text, as [[guides.models]] for instance.

examples:
  berry guide models
  berry guide examples | less
  berry guide patterns retrieval
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.hints import say
from berry_tui.base.home import shipped_agents
from berry_tui.base.markdown_file import split_frontmatter
from berry_tui.base.text import nearest

GUIDES = ("models", "examples", "patterns")
WIDEST = 100


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("guide", nargs="?", metavar="GUIDE", help=f"{', '.join(GUIDES)}; without it, they are listed")
    parser.add_argument("pattern", nargs="?", metavar="PATTERN", help="after 'patterns': print this one's source files")


def run(options: Namespace) -> int:
    if options.guide is None:
        for name in GUIDES:
            say(f"berry guide {name:<10}{_read(name)[0]}")
        return 0
    _check("guide", options.guide, GUIDES)
    if options.pattern is None:
        _show(_read(options.guide)[1])
    elif options.guide == "patterns":
        _show(_sources(options.pattern.removeprefix("patterns.")))
    else:
        raise Failure("usage", f"Only 'berry guide patterns' takes a name. Use 'berry guide {options.guide}'.")
    return 0


def _check(kind: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        near = nearest(name, known)
        fix = f"Did you mean '{near}'?" if near else f"Choose from: {', '.join(known)}."
        raise Failure("usage", f"There is no {kind} {name!r}. {fix}")


def _read(guide: str) -> tuple[str, str]:
    """Its description and its text. The guides use no inclusion or reference, so this needs no build."""
    file = split_frontmatter((shipped_agents() / "guides" / f"{guide}.md").read_text("utf-8"))
    assert file
    return file.head.partition("description: ")[2].strip(), f"{file.body}\n"


def _sources(pattern: str) -> str:
    entries = {path.stem: path for path in shipped_agents().glob("patterns/*/*.md") if path.stem == path.parent.name}
    _check("pattern", pattern, sorted(entries))
    entry = entries[pattern]
    helpers = sorted(set(entry.parent.glob("*.md")) - {entry})
    return "\n".join(
        [
            f"# patterns.{pattern}\n\nThese files, and their tests, are in `{entry.parent}`.\n",
            *map(_listing, [entry, *helpers]),
        ]
    )


def _listing(path: Path) -> str:
    return f"## {path.name}\n\n```markdown\n{path.read_text('utf-8')}```\n"


def _show(text: str) -> None:
    if not sys.stdout.isatty():
        sys.stdout.write(text)
        return

    from rich.console import Console
    from rich.markdown import Markdown

    console = Console()
    # A routine is mostly YAML, which a Markdown lexer would take for headings.
    console.print(Markdown(text.replace("```markdown\n", "```text\n")), width=min(console.width, WIDEST))
