"""Pin a library. Its build is stored, so later edits to its source change nothing until you add it again.

examples:
  berry add ../greetings
  berry add https://example.com/team/greetings.git --as hello
  berry add https://example.com/team/greetings.git#v1.2
"""

from argparse import ArgumentParser, Namespace

from berry_tui.base.text import one_line
from berry_tui.cli.options import folder
from berry_tui.cli.sources import authors_folder, sources_for
from berry_tui.language.libraries import add_library


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a folder, or a git URL or URL#TAG, with a plugin.json")
    parser.add_argument("--path", type=folder, metavar="DIR", help="the routines that use it; by default this folder's")
    parser.add_argument("--as", dest="alias", metavar="ALIAS", help="what to call it; by default its own name")


def run(options: Namespace) -> int:
    root = options.path or authors_folder()
    alias, revision = add_library(sources_for([root]), options.source, root, options.alias)
    print(one_line(f"Pinned {alias} at {revision}. Call its exports as {alias}.NAME.", 500))
    return 0
