"""Splitting a shell line into its simple commands, with tree-sitter-bash.

That grammar and bash disagree on some odd lines, such as one with a backslash at the start of a line. So a line counts
as plain only if every character of it is accounted for here as well.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from berry_tui.base.text import well_formed
from berry_tui.tools.shell.words import WORD

if TYPE_CHECKING:
    from tree_sitter import Language, Node

MOST_PARSED_CHARACTERS = 10_000
_MOST_BARS = 256
"""The parser can take quadratic time in the length of a pipeline."""

_BLANKS = r"(?:[ \t]\\\n|[ \t])"
_PLAIN_COMMAND = re.compile(rf"(?!#){WORD.pattern}(?:{_BLANKS}++(?!#){WORD.pattern}|(?!))*+")
_GAP = re.compile(rf"(?:{_BLANKS}|\n|(?!))*+")
_HARMLESS_REDIRECT = re.compile(r"[12]?>&[12]|(?:[12&]?>>?|<) ?/dev/null")
_OPERATORS = {"&&", "||", "|", "|&", ";", "&"}
_SEQUENCES = {"program", "list", "pipeline", "redirected_statement"}
_COMMANDS = {"command", "declaration_command", "unset_command", "variable_assignment"}


class Command(NamedTuple):
    words: tuple[str, ...]
    """As they are written, with their quotes. Assignments in front are words too."""
    operator: str = ";"
    """What joins it to the command before it. Known only in a plain line."""


class Line(NamedTuple):
    commands: list[Command]
    """Those in loops and substitutions too."""
    plain: bool
    """It holds only simple commands, the operators between them, and redirections that touch no file."""


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def parse(text: str) -> Line:
    from tree_sitter import Parser

    if len(text) > MOST_PARSED_CHARACTERS or text.count("|") > _MOST_BARS:
        return Line([Command(_words(piece)) for piece in re.split(r"[;&|\n]+", text)], plain=False)
    source = well_formed(text).encode()
    root = Parser(_bash()).parse(source).root_node
    if not root.has_error and (commands := _plain_commands(root, source)):
        return Line(commands, plain=True)
    return Line(_all_commands(root, source), plain=False)


def _nodes(root: "Node", opened: set[str] | None = None) -> Iterator["Node"]:
    """Lists nodes in the order of the text. With `opened`, only nodes of those types are looked into."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        if opened is None or node.type in opened:
            waiting += reversed(node.children)


def _plain_commands(root: "Node", source: bytes) -> list[Command]:
    """Gives none if the line is not plain."""
    commands: list[Command] = []
    position, operator = 0, ";"
    for node in _nodes(root, _SEQUENCES):
        if node.type in _SEQUENCES:
            continue
        gap, text = source[position : node.start_byte].decode(), source[node.start_byte : node.end_byte].decode()
        if not _GAP.fullmatch(gap):
            return []
        operator = operator or ";" * ("\n" in gap.replace("\\\n", ""))
        if node.type == "command" and operator and _PLAIN_COMMAND.fullmatch(text):
            commands.append(Command(tuple(WORD.findall(text)), operator))
            operator = ""
        elif node.type in _OPERATORS and not operator:
            operator = node.type
        elif not (
            (node.type == "comment" and (gap or not position))
            or (node.type == "file_redirect" and gap and not operator and _HARMLESS_REDIRECT.fullmatch(text))
        ):
            return []
        position = node.end_byte
    return commands if _GAP.fullmatch(source[position:].decode()) else []


def _all_commands(root: "Node", source: bytes) -> list[Command]:
    def words(nodes: list["Node"]) -> tuple[str, ...]:
        return _words(source[nodes[0].start_byte : nodes[-1].end_byte].decode(errors="replace")) if nodes else ()

    commands: list[Command] = []
    for node in _nodes(root):
        if node.type in _COMMANDS:
            commands.append(Command(words([child for child in node.children if child.type != "file_redirect"])))
        elif node.type == "file_redirect" and commands:
            # In `git >log push`, the grammar takes `push` for a second destination.
            commands[-1] = Command(commands[-1].words + words(node.children_by_field_name("destination")[1:]))
    return commands


def _words(text: str) -> tuple[str, ...]:
    return tuple(WORD.findall(text.replace("\\\n", "")))
