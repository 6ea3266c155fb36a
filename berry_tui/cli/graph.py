"""Draw how routines connect: transfers with their cases, calls, tasks, configure and loops.

examples:
  berry graph                       every routine in .berry/agents, or in this folder
  berry graph assistant
  berry graph review --path agents --mermaid
"""

from argparse import ArgumentParser, Namespace

from rich.console import Console

from berry_tui.authoring.flow import mermaid, starting_points
from berry_tui.authoring.flow_drawing import FlowDrawing
from berry_tui.base.failure import Failure
from berry_tui.cli.options import add_paths, entry_name
from berry_tui.cli.sources import authors_folder, sources_for


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("entry", nargs="?", metavar="ENTRY", help="a routine's name, or its .md file")
    parser.add_argument("--mermaid", action="store_true", help="print a Mermaid flowchart")
    add_paths(parser)


def run(options: Namespace) -> int:
    folders = options.path or [authors_folder()]
    sources = sources_for(folders)
    build = sources.build(entry_name(options.entry)) if options.entry else sources.build_tree(folders[0])
    if not starting_points(build):
        raise Failure("usage", f"There are no routines in {folders[0]}. Name one, or start with 'berry new NAME'.")
    if options.mermaid:
        print("\n".join(mermaid(build)))
        return 0
    console = Console()
    for line in FlowDrawing(build).lines():
        console.print(line, no_wrap=True, overflow="ellipsis")
    return 0
