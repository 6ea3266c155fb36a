"""Check every routine in a folder, and print the revision. It needs no model and no network.

examples:
  berry build agents
  berry build --watch
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.text import printable
from berry_tui.cli.options import add_paths, folder
from berry_tui.cli.sources import authors_folder, sources_for
from berry_tui.language.sources import Sources


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=folder, metavar="DIR", help="by default .berry/agents, or this folder"
    )
    parser.add_argument("--watch", action="store_true", help="check again whenever a file changes")
    add_paths(parser)


def run(options: Namespace) -> int:
    root = options.folder or authors_folder()
    sources = sources_for([root, *options.path], reviewing=True)
    if not options.watch:
        _build(sources, root)
        return 0

    from watchfiles import watch

    # The first check waits for the first timeout, when the watch is surely on and can miss no change.
    for round, changes in enumerate(watch(root, *options.path, step=30, rust_timeout=100, yield_on_timeout=True)):
        if changes or not round:
            try:
                _build(sources, root)
            except Failure as failure:
                print(printable(failure.message), file=sys.stderr)
            print("Watching for changes; ctrl+c stops.", file=sys.stderr, flush=True)
    return 0


def _build(sources: Sources, root: Path) -> None:
    build = sources.build_tree(root)
    for warning in build.warnings:
        print(printable(f"warning: {warning}"), file=sys.stderr)
    print(build.revision, flush=True)
