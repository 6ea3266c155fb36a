"""The review's list: turns, their tasks and their files, or all files together."""

from collections.abc import Iterator, Sequence
from posixpath import normpath
from typing import NamedTuple

from msgspec.structs import replace

from berry_tui.base.text import count, one_line
from berry_tui.protocol.review import FileChange, Review, Selection
from berry_tui.tui.diffs.diff import counts
from berry_tui.tui.transcript.rows import Row, Spans, cells, offset_at, spread

_STATUS = {
    "added": ("A ", "added"),
    "removed": ("D ", "removed"),
    "changed": ("M ", "secondary"),
    "renamed": ("R ", "secondary"),
}


class Node(NamedTuple):
    """A file or, with a `title`, a group of them."""

    selection: Selection
    depth: int
    files: Sequence[FileChange]
    title: str = ""
    kind: str = "file"
    """What the person calls it."""
    counts: Spans = ()

    @property
    def key(self) -> tuple[int, str, str]:
        return self.selection.turn, self.selection.task, self.selection.path


class Tree:
    def __init__(self, wanted: Selection, *, by_turn: bool) -> None:
        self.wanted = wanted
        """What the person asked to see."""
        self.review: Review | None = None
        self.by_turn = by_turn
        self.nodes: list[Node] = []
        self.summary: Spans = ()
        self.index = 0
        self._folded: set[tuple[int, str, str]] = set()

    @property
    def node(self) -> Node | None:
        return self.nodes[self.index] if self.nodes else None

    def show(self, review: Review) -> None:
        """The cursor keeps its row or, if that has gone, its place."""
        self.review, before = review, self.node
        self.nodes = list(self._by_turn(review) if self.by_turn else self._all(review))
        self.summary = summary(review.files, _total(review.files)) if self.nodes else ()
        places = {node.key: index for index, node in enumerate(self.nodes)}
        if before and before.key in places:
            self.index = places[before.key]
        elif before:
            self.move(0)

    def go_to(self, wanted: Selection) -> bool:
        """Selects the first file with changed lines in a turn, a task or a folder. Says whether there is any file."""
        folder = "" if (path := normpath(wanted.path)) == "." else f"{path}/"
        found = [
            index
            for index, (turn, task, path) in enumerate(node.key for node in self.nodes)
            if path and wanted.turn in (0, turn) and wanted.task in ("", task)
            if any(f"{name}/".startswith(folder) for name in (path, self.nodes[index].files[0].former_path))
        ]
        with_lines = (index for index in found[:5] if (file := self.nodes[index].files[0]).added or file.removed)
        self.index = next(with_lines, found[0] if found else self.index)
        return bool(found)

    def regroup(self) -> None:
        if self.review:
            path, self.by_turn = self.node.selection.path if self.node else "", not self.by_turn
            self.show(self.review)
            self.go_to(Selection(path=path))

    def move(self, step: int) -> None:
        self.index = max(0, min(self.index + step, len(self.nodes) - 1))

    def move_to_file(self, step: int) -> bool:
        onward = range(self.index + step, len(self.nodes) if step > 0 else -1, step)
        before, self.index = self.index, next((at for at in onward if self.nodes[at].kind == "file"), self.index)
        return self.index != before

    def move_out(self) -> None:
        """To the group that the selected row is in."""
        depth = self.nodes[self.index].depth if self.nodes else 0
        self.index = next(
            (at for at in range(self.index, -1, -1) if depth and self.nodes[at].depth < depth), self.index
        )

    def fold(self) -> None:
        if self.review and (node := self.node):
            self._folded ^= {node.key}
            self.show(self.review)

    def is_open(self, node: Node) -> bool:
        return node.kind != "file" and node.key not in self._folded

    def row(self, index: int, width: int, *, focused: bool) -> Row:
        node, is_selected = self.nodes[index], index == self.index
        lead = ("❯ " if is_selected and focused else "  ", "prompt"), ("  " * node.depth, "")
        if node.kind == "file":
            line = file_line(node.files[0], width - 2 - 2 * node.depth)
        else:
            name = (
                ("▾ " if self.is_open(node) else "▸ ", "muted"),
                (node.title, "strong secondary" if node.kind == "task" else "strong"),
            )
            line = spread(name, (*node.counts, (" ", "")), width - 2 - 2 * node.depth)
        return Row((*lead, *line), fill=("band" if focused else "panel") if is_selected else "")

    def _all(self, review: Review) -> Iterator[Node]:
        yield from self._group(Node(Selection(), 0, review.files, "The whole session", "session"), review.files)

    def _by_turn(self, review: Review) -> Iterator[Node]:
        for turn in review.turns:
            title = one_line(turn.message) or "A turn with no message"
            node = Node(Selection(turn=turn.turn), 0, turn.files, title, "turn")
            # A file that one task alone has changed is listed only under that task.
            of_tasks = {(file.path, file.added, file.removed) for task in turn.tasks for file in task.files}
            yield from self._group(node, [f for f in turn.files if (f.path, f.added, f.removed) not in of_tasks])
            for task in turn.tasks if self.is_open(node) else ():
                selection = Selection(turn=turn.turn, task=task.task)
                yield from self._group(Node(selection, 1, task.files, one_line(task.title), "task"), task.files)

    def _group(self, group: Node, listed: Sequence[FileChange]) -> Iterator[Node]:
        if group.files:
            yield group._replace(counts=_total(group.files))
        if self.is_open(group):
            yield from (Node(replace(group.selection, path=file.path), group.depth + 1, (file,)) for file in listed)


def _total(files: Sequence[FileChange]) -> Spans:
    return counts(sum(file.added for file in files), sum(file.removed for file in files))


def summary(files: Sequence[FileChange], counted: Spans) -> Spans:
    return (f"{count(len(files), 'file')}  ", "muted"), *counted, (" ", "")


def file_line(file: FileChange, width: int, *, with_note: bool = False) -> Spans:
    """A long path loses its start, since the end is what tells files apart."""
    facts: Spans = counts(file.added, file.removed) if file.added or file.removed else ()
    notes = [one_line(file.note)] if file.note and (with_note or not facts) else []
    notes += [file.kind] if file.kind != "file" and not (notes or facts) else []
    facts = (*((f"{note[: width // 2]}{'  ' * bool(facts)}", "muted") for note in notes), *facts, (" ", ""))
    if file.unsure:
        facts = (("may be yours  " if with_note else "? ", "warning"), *facts)
    path = file.name
    room = max(4, width - sum(cells(text) for text, _ in facts) - 4)
    if cells(path) > room:
        path = "…" + path[offset_at(path, cells(path) - room)[1] :]
    folder, slash, name = path.rpartition("/")
    return spread((_STATUS[file.status], (folder + slash, "muted"), (name, "")), facts, width)
