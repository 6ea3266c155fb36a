"""Print the JSON Schema of a routine's frontmatter, for an editor to complete and check it with.

example:
  berry schema > berry.schema.json
"""

from argparse import ArgumentParser, Namespace

from berry_tui.cli.tables import print_json
from berry_tui.language.frontmatter import frontmatter_schema


def add_arguments(parser: ArgumentParser) -> None:
    """It takes none."""


def run(options: Namespace) -> int:
    print_json(frontmatter_schema())
    return 0
