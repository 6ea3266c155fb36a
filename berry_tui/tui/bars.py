"""The header, the hint line, and the message for a window that is too small."""

from rich.text import Text

from berry_tui.base.text import one_line
from berry_tui.tui.lines import Hint, Lines, clickable, clipped, spread, wrapped
from berry_tui.tui.wording import count, dollars

MIN_COLUMNS, MIN_ROWS = 40, 14
METER_CELLS = 8
NEARLY_FULL = 0.7


class Header(Lines):
    def draw(self) -> list[Text]:
        session, palette, width = self.chat.session, self.palette, self.app.size.width
        state, ready = session.state, session.ready
        left = Text.assemble((" ● ", palette.primary), (one_line(ready.agent, 40) or "berry", palette.strong))
        if state.title:
            left.append(" · ", palette.muted).append(one_line(state.title), palette.text)
        model = one_line(f"{ready.model} {state.settings.effort}", 48) if ready.model else ""
        facts = [Text.assemble((model, palette.muted)), self._meter(width)]
        facts.append(Text.assemble((dollars(state.cost) if state.cost else "", palette.muted)))
        if waiting := len(session.waiting_elsewhere):
            facts.append(clickable(Text.assemble((f"? {waiting} in inbox", palette.warning)), "inbox"))
        facts = [fact for fact in facts if fact]
        while len(facts) > 1 and sum(fact.cell_len + 3 for fact in facts) > width * 3 // 4:
            del facts[0]
        right = clipped(Text.assemble((" · ", palette.border)).join(facts), width * 3 // 4)
        return [spread(left, right, width - 1), self._rule(width)]

    def _meter(self, width: int) -> Text:
        session, palette = self.chat.session, self.palette
        if not (tokens := session.state.context_tokens):
            return Text()
        if not session.ready.context:
            return Text.assemble((count(tokens, "token"), palette.muted))
        share = max(0.01, session.context_share)
        style = palette.warning if share >= NEARLY_FULL else palette.muted
        filled = max(1, min(METER_CELLS, round(share * METER_CELLS)))
        bar = Text.assemble(("━" * filled, style), ("─" * (METER_CELLS - filled) + " ", palette.border))
        return Text.assemble(bar if width >= 100 else "", (f"{share:.0%} of context", style))

    def _rule(self, width: int) -> Text:
        body, palette = self.chat.body, self.palette
        rule = Text.assemble(("─", palette.border))
        if body.tabbed:
            for name, label in body.tabs().items():
                tab = (f"[{label}]", palette.heading) if name == body.tab else (f" {label} ", palette.muted)
                rule.append(clickable(Text.assemble(tab), name)).append("─", palette.border)
        elif body.side_width:
            rule.append("─" * (width - body.side_width - 1) + "┬", palette.border)
        return rule.append("─" * (width - rule.cell_len), palette.border)

    def clicked(self, target: int | str) -> None:
        if target == "inbox":
            self.chat.command("/inbox")
        else:
            self.chat.body.show_tab(str(target))


class Hints(Lines):
    def draw(self) -> list[Text]:
        line, palette = Text("  "), self.palette
        for index, (key, meaning) in enumerate(self._fitting()):
            hint = Text.assemble((" · " if index else "", palette.border), (key, palette.text))
            hint.append(f" {meaning}", palette.muted)
            if line.cell_len + hint.cell_len < self.app.size.width:
                line.append(hint)
        return [line]

    def _fitting(self) -> list[Hint]:
        chat = self.chat
        label, state = chat.keymap.label, chat.session.state
        if chat.keyboard.quitting:
            return [(label("clear"), "again to quit")]
        if part := chat.keyboard.part:
            return part.hints()
        if chat.menu and chat.menu.matches:
            return chat.menu.hints()
        if chat.keyboard.going_back:
            return [(label("interrupt"), "again to edit one of your messages")]
        hints: list[Hint] = []
        if chat.picker:
            hints.append((label("next"), "choose"))
        elif chat.card and chat.card.request:
            hints.append((label("next"), "answer"))
        if task := chat.body.task_view:
            return [*hints, *[(label("send"), "send")] * bool(chat.composer.text), *task.keys()]
        if chat.composer.shell:
            return [*hints, (label("send"), "run it and share the output"), (label("clear"), "clear")]
        if chat.composer.text:
            hints += [(label("send"), "steer"), (label("queue"), "queue")] if state.busy else [(label("send"), "send")]
            return [*hints, (label("newline"), "newline"), (label("editor"), "editor"), (label("clear"), "clear")]
        if chat.session.waiting_mail:
            hints.append((label("take_back"), "edit what waits"))
        if state.failed and not state.busy:
            hints.append(("/retry", "ask again"))
        if chat.session.waiting_elsewhere:
            hints.append((label("inbox"), "inbox"))
        if chat.session.context_share >= NEARLY_FULL:
            hints.append(("/compact", "free context"))
        if chat.body.tabbed:
            hints.append((label("tabs"), "next tab"))
        elif chat.body.side_width and not hints:
            hints.append((label("next"), "side pane"))
        hints += [("/", "commands"), ("@", "files"), ("?", "keys")]
        if chat.session.stored:
            hints.append((label("details"), "details"))
        return [*hints, (label("sessions"), "sessions"), (label("quit"), "quit")]


class TooSmall(Lines):
    DEFAULT_CSS = "TooSmall { dock: top; height: 100%; background: $background; }"
    FITS_LINES = False

    def draw(self) -> list[Text]:
        message = f"Enlarge the window to {MIN_COLUMNS}×{MIN_ROWS} or more. Your draft is kept."
        return [Text(line) for line in wrapped(self.app.console, message, self.app.size.width)]
