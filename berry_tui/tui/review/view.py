"""The review as a part of the screen, in the conversation's place, and what each key does there."""

from collections.abc import Callable

from msgspec.structs import replace
from rich.text import Text
from textual import events
from textual.widget import Widget

from berry_tui.base.failure import Failure
from berry_tui.base.text import count, one_line
from berry_tui.protocol import frames
from berry_tui.protocol.commands import PreviewUndo, Undo
from berry_tui.protocol.review import Selection
from berry_tui.tui.keys import typed
from berry_tui.tui.lines import Hint, Lines, clickable
from berry_tui.tui.review.changes import Changes
from berry_tui.tui.review.drawing import Cell, lay_out
from berry_tui.tui.review.proposal import WITH_UNSURE, Proposal
from berry_tui.tui.review.tree import Tree
from berry_tui.tui.shared import Shared

_WHEEL_ROWS = 3
_ALL = 1 << 30
_LETTERS = {"j": "down", "k": "up", " ": "page_down"}


class ReviewView(Lines, can_focus=True):
    DEFAULT_CSS = "ReviewView { width: 1fr; height: 100%; }"
    FITS_LINES = False

    def __init__(self, shared: Shared, tree: Tree, composer: Widget, close: Callable[[], None]) -> None:
        """Comments are written in the `composer`."""
        super().__init__(shared)
        self._composer, self._close = composer, close
        self._changes = Changes(shared, tree)
        self._tree = tree
        self._in_diff = False
        self._proposal: Proposal | None = None
        self.comment_on = ""
        """While a comment is being written, the place that it is about. `quote` goes before it in the message."""
        self.quote = ""

    def on_mount(self) -> None:
        self.keep_doing(self._changes.keep_list_current)
        self.keep_doing(self._changes.keep_page_current)

    def take(self, frame: frames.AnyFrame) -> None:
        self._changes.take(frame)

    def resume(self) -> None:
        """Takes the focus back from a comment."""
        self.comment_on = self.quote = ""
        self.screen.set_focus(self)

    def draw(self) -> list[Text]:
        width, height = self.size
        if not width:
            return []
        self._in_diff &= bool(self._tree.node and self._tree.node.kind == "file")
        asking = self._proposal.draw(width, height // 2) if self._proposal else []
        focused = self.app.focused is self or bool(self.comment_on)
        lines = lay_out(self._changes, width, height - len(asking), in_diff=self._in_diff, focused=focused)
        return [Text.assemble(*map(self._cell, line)) for line in [*lines, *([Cell(row, width)] for row in asking)]]

    def _cell(self, cell: Cell) -> Text:
        text = self.row_text(cell.row, cell.width)
        return clickable(text, cell.target) if cell.target else text

    def hints(self) -> list[Hint]:
        back, tree = self.key_label("interrupt"), self._tree
        if self._proposal:
            return self._proposal.hints(back)
        redo = [("r", "redo")] if tree.review and tree.review.can_redo else []
        if not (node := tree.node):
            return [*redo, (back, "close")]
        if self._in_diff:
            hints = [("n p", "hunks"), ("u", "undo hunk"), ("c", "comment"), *redo, (back, "back")]
            return [*hints, ("U", "undo file"), ("[ ]", "files"), ("↑↓", "lines")]
        opens = "open" if node.kind == "file" else "fold" if tree.is_open(node) else "unfold"
        hints = [
            ("enter", opens),
            ("u", f"undo {node.kind}"),
            *redo,
            ("v", "all files" if tree.by_turn else "by turn"),
        ]
        return [*hints, (back, "close"), *[("c", "comment")] * (node.kind == "file"), ("↑↓", "move")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        letter = typed(event)
        key = _LETTERS.get(letter, letter) or ("enter" if event.key == "enter" else action or event.key)
        self.comment_on = self.quote = ""
        if self._proposal:
            return self._answer(self._proposal, key)
        taken = self._common_key(key) or (self._diff_key(key) if self._in_diff else self._list_key(key))
        self._changes.follow_cursor()
        return taken

    def _step_of(self, key: str) -> int:
        page = max(1, self.size.height - 3)
        return {"up": -1, "down": 1, "page_up": -page, "page_down": page, "home": -_ALL, "end": _ALL}.get(key, 0)

    def _common_key(self, key: str) -> bool:
        match key:
            case "u" | "U" | "decline":
                self._propose_undo(only_hunk=self._in_diff and key != "U")
            case "r":
                self._preview(Proposal(Selection(redo=True), "Redo what was last undone?"))
            case "c":
                self._comment()
            case "v":
                self._tree.regroup()
            case "[" | "]":
                self._tree.move_to_file(1 if key == "]" else -1)
            case "q":
                self._close()
            case _:
                return False
        return True

    def _list_key(self, key: str) -> bool:
        tree, node = self._tree, self._tree.node
        if step := self._step_of(key):
            tree.move(step)
        elif key in ("interrupt", "clear"):
            self._close()
        elif key not in ("enter", "right", "left", "n", "p"):
            return False
        elif node and node.kind == "file" and key != "left":
            self._in_diff = True
        elif key in ("n", "p"):
            self._in_diff = tree.move_to_file(1 if key == "n" else -1)
        elif node and (key == "enter" or tree.is_open(node) == (key == "left")) and node.kind != "file":
            tree.fold()
        elif key == "left":
            tree.move_out()
        return True

    def _diff_key(self, key: str) -> bool:
        page, step = self._changes.page, self._step_of(key)
        if key in ("interrupt", "clear", "left"):
            self._in_diff = False
        elif key in ("n", "p"):
            step = 1 if key == "n" else -1
            if page and not page.go_to_hunk(page.hunk + step):
                self._changes.lands_on_last_hunk = self._tree.move_to_file(step) and step < 0
        elif page and abs(step) == _ALL:
            page.go_to_end(last=step > 0)
        elif page and step:
            (page.move if key in ("up", "down") else page.scroll)(step)
        else:
            return bool(step) or key in ("enter", "right")
        return True

    def _comment(self) -> None:
        node, page = self._tree.node, self._changes.page
        if not node or node.kind != "file":
            raise Failure("usage", "A comment is on a file or a line. Move to one first.")
        path = one_line(node.selection.path, 4096)
        if self._in_diff and page and page.diff.lines:
            self.comment_on, self.quote = f"{path.rpartition('/')[2]}:{page.number}", page.quote()
        else:
            self.comment_on, self.quote = path.rpartition("/")[2], f"About {path}\n"
        self.screen.set_focus(self._composer)

    def _propose_undo(self, *, only_hunk: bool) -> None:
        node, page = self._tree.node, self._changes.page
        if not node or (only_hunk and not page):
            return
        name = one_line(node.files[0].name) if node.kind == "file" else ""
        if only_hunk and page and page.source.hunks:
            hunk, question = page.source.hunks[page.hunk], f"Undo hunk {page.hunk + 1:,} of {name}?"
            self._preview(Proposal(replace(node.selection, hunk=hunk.id), question, hunk))
        else:
            group = "the whole session" if node.kind == "session" else f"the {node.kind} “{one_line(node.title, 40)}”"
            self._preview(Proposal(node.selection, f"Undo {name or group}?"))

    def _preview(self, proposal: Proposal) -> None:
        self._proposal, proposal.plan = proposal, None

        async def ask() -> None:
            try:
                proposal.plan = await self.session.request(PreviewUndo(self.session.id, proposal.selection))
            finally:
                if not proposal.plan and self._proposal is proposal:
                    self._proposal = None
                self.shared.redraw()

        self.keep_doing(ask)

    def _answer(self, proposal: Proposal, key: str) -> bool:
        """Any key that is not about the undo cancels it, so words typed here by mistake undo nothing."""
        plan = proposal.plan
        if step := self._step_of(key):
            proposal.top += step
        elif plan and ((key in ("enter", "y") and proposal.has_sure_part) or (key == WITH_UNSURE and plan.unsure)):
            self._proposal = None
            undo = Undo(self.session.id, proposal.selection, unsure=key == WITH_UNSURE, plan=plan.id)
            self.shared.jobs.spawn(lambda: self._carry_out(undo, proposal))
        elif key != "enter" or (plan and not plan.unsure):
            self._proposal = None
            return key in ("interrupt", "clear", "enter") or len(key) == 1
        return True

    async def _carry_out(self, undo: Undo, proposal: Proposal) -> None:
        try:
            done = await self.session.request(undo)
        except Failure as failure:
            if failure.code == "conflict" and self.is_attached:
                self._preview(proposal)
            raise
        finally:
            await self._changes.read_list()
        acted = [one for one in done.actions if one.verb != "leave"]
        said = acted[0].line(done=True) if len(acted) == 1 else f"Changed {count(len(acted), 'file')} back."
        left = len(done.actions) - len(acted)
        self.shared.notices.tell(said + f" Left {left:,} alone." * bool(left))

    def clicked(self, target: int | str) -> None:
        kind, *numbers = str(target).split()
        self._in_diff, self._proposal = kind == "line", None
        if kind == "node":
            self._tree.move(int(numbers[0]) - self._tree.index)
        elif page := self._changes.page:
            page.cursor = int(numbers[0]), int(numbers[1])
        self._changes.follow_cursor()
        self.shared.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def on_mouse_scroll_up(self, event: events.MouseEvent) -> None:
        self._wheel(event, -_WHEEL_ROWS)

    def on_mouse_scroll_down(self, event: events.MouseEvent) -> None:
        self._wheel(event, _WHEEL_ROWS)

    def _wheel(self, event: events.MouseEvent, rows: int) -> None:
        if self._proposal:
            self._proposal.top += rows
        elif str(event.style.meta.get("target")).startswith("node"):
            self._tree.move(rows)
            self._changes.follow_cursor()
        elif page := self._changes.page:
            page.scroll(rows)
        self.shared.redraw()
