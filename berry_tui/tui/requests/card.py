"""The card above the composer that shows one open request.

A request that appears takes no key from a draft. The card gives up the focus whenever its request goes, and takes it
again only for the next request of a person who has just answered one here and has pressed no key since, or for the
link of a sign-in, which the person has asked for.
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.widget import Widget

from berry_tui.base.failure import Failure
from berry_tui.base.hints import aimed
from berry_tui.base.text import one_line
from berry_tui.base.values import Json
from berry_tui.protocol.commands import Answer, Trust
from berry_tui.protocol.events import Requested
from berry_tui.protocol.passwords import asks_password
from berry_tui.tui.lines import Hint, Lines, Part, clipped
from berry_tui.tui.requests.queue import AGENT_INPUT, TRUST, open_requests
from berry_tui.tui.requests.relay import Relay
from berry_tui.tui.requests.view import RequestView
from berry_tui.tui.shared import Shared
from berry_tui.tui.transcript.inline import plain_line
from berry_tui.tui.writing.composer import Composer, TextBox

if TYPE_CHECKING:
    from berry_tui.tui.surfaces.form import SchemaForm


class CardText(Lines):
    def __init__(self, card: "Card") -> None:
        super().__init__(card.shared)
        self._card = card

    def draw(self) -> list[Text]:
        if not (view := self._card.view):
            return []
        width, height, focused = self._card.columns(), self.app.size.height, self._card.entered
        if self._card.folded:
            return [
                clipped(
                    Text(
                        plain_line(view.request.prompt)
                        if view.request.reason == "question"
                        else one_line(view.request.prompt)
                    ),
                    width - 4,
                )
            ]
        is_urgent = focused or view.request.reason != "question"
        room = min(self._card.spare_rows(), height * 3 // 4 if is_urgent else height * 2 // 5)
        room = room // 4 if view.request.schema is not None else room - self._card.editor_rows
        return view.draw(self.app.console, self.palette, self.row_text, (width - 4, room), focused)

    def clicked(self, target: int | str) -> None:
        self._card.choose(int(target))
        self.shared.redraw()


class Card(Part, can_focus=True):
    DEFAULT_CSS = """
    Card {
        height: auto; padding: 0 1; border: round $secondary;
        border-title-color: $secondary; border-title-style: bold; border-subtitle-color: $foreground;
    }
    Card.-guarded { border: double $warning; border-title-color: $warning; border-title-style: bold reverse; }
    Card > TextBox, Card > TextBox:focus { border: none; padding: 0; max-height: 4; }
    Card > SchemaForm { height: auto; overflow-y: auto; }
    """

    FOLDED_ROWS = 3

    def __init__(
        self,
        shared: Shared,
        composer: Composer,
        send: Callable[[Json], None],
        spare_rows: Callable[[], int],
        is_crowded: Callable[[], bool],
        *,
        columns: Callable[[], int] | None = None,
        home: Widget | None = None,
    ) -> None:
        """`send` takes the agent's input once its form is filled in. While the screen `is_crowded`, the card folds.

        It is as wide as the screen, and gives the focus back to the composer, unless `columns` and `home` are given.
        """
        super().__init__(shared)
        self.columns = columns or (lambda: self.app.size.width)
        self._home = home or composer
        self.spare_rows = spare_rows
        self._composer, self._send, self._is_crowded = composer, send, is_crowded
        self.view: RequestView | None = None
        self._views: dict[str, RequestView] = {}
        self._forms: dict[str, SchemaForm] = {}
        self._text = CardText(self)
        self._editor = TextBox(shared.preferences, "")
        self._titles = ("", "")
        self.relay = Relay(self._choose_digit, self._write_digit)

    def compose(self) -> ComposeResult:
        yield self._text
        yield self._editor

    def on_mount(self) -> None:
        self.call_later(self.shared.redraw)

    @property
    def request(self) -> Requested | None:
        return self.view.request if self.view else None

    @property
    def entered(self) -> bool:
        return self.app.focused is not None and self in self.app.focused.ancestors_with_self

    @property
    def folded(self) -> bool:
        """Whether the card is down to one line, to leave room for what the person is looking at."""
        return not self.entered and self._is_crowded()

    @property
    def editor_rows(self) -> int:
        return min(4, self._editor.wrapped_document.height) if self._editor.display else 0

    @property
    def entrance(self) -> Widget:
        """What takes the focus when the person moves to the card."""
        return self._form or (self._editor if self.view and self.view.wants_text else self)

    @property
    def _form(self) -> "SchemaForm | None":
        return self._forms.get(self.view.request.call) if self.view else None

    def update(self) -> None:
        if not self.is_mounted:
            self.display = False
            return
        session = self.session
        requests = open_requests(session)
        for call in [call for call, view in self._views.items() if requests.get(call) != view.request]:
            self._drop(call)
        appeared = {call: RequestView(request) for call, request in requests.items() if call not in self._views}
        self._views |= appeared
        if not self.view and self._views:
            self._show(next(iter(self._views.values())))
        self.display = self.view is not None
        wanted, session.wanted_request = self._views.get(session.wanted_request), ""
        if wanted:
            self._show(wanted)
            self.screen.set_focus(self)
        is_idle = self.app.focused is self._composer and not self._composer.text and not self._is_crowded()
        has_new_link = self.request and self.request.link and self.request.call in appeared
        if self.view and (self.relay.passes_to(self.view) or has_new_link) and is_idle:
            self.screen.set_focus(self)
        self.redraw()

    def _choose_digit(self, digit: str) -> None:
        if self.view and self.entered:
            self._choice_key(self.view, digit)
            self.shared.redraw()

    def _write_digit(self, digit: str) -> None:
        if self.view:
            self.view.index = 0
        self.screen.set_focus(self._composer)
        self._composer.type(digit)
        self.shared.redraw()

    def answer_by_numbers(self, indexes: list[int]) -> None:
        """For numbers that were entered in the composer."""
        if not (view := self.view):
            return
        view.index, view.ticked = indexes[-1], {index for index in indexes if view.options[index] is not view.own_words}
        if view.wants_text:
            self.screen.set_focus(self)
        else:
            self._submit(view)

    def redraw(self) -> None:
        if view := self.view:
            self._editor.display = view.wants_text and not self.folded
            for call, form in self._forms.items():
                form.display = call == view.request.call and not self.folded
                form.styles.max_height = max(3, self.spare_rows() - self._text.rows - 1)
            if self.entered:
                self.screen.set_focus(self.entrance)
            self._entitle(view)
            self._text.redraw()

    def hand_back_answers(self) -> None:
        """Forget the requests, and put what was written for them into the composer."""
        for call in list(self._views):
            self._drop(call)

    def _drop(self, call: str) -> None:
        view = self._views.pop(call)
        if view is self.view:
            if self.entered:
                self.screen.set_focus(self._home)
            self.view = None
            self.relay.forget_digit()
        if form := self._forms.pop(call, None):
            form.remove()
        self._composer.restore("" if _is_private(view.request) else view.typed)

    def _show(self, view: RequestView) -> None:
        self.view, request = view, view.request
        self._editor.invitation = view.invitation
        self._editor.put(view.typed)
        if request.schema is not None and request.call not in self._forms:
            from berry_tui.tui.surfaces.form import SchemaForm

            self._forms[request.call] = SchemaForm(request.schema)
            self.mount(self._forms[request.call])
        self.set_class(request.reason != "question", "-guarded")

    def _entitle(self, view: RequestView) -> None:
        asker, queue = one_line(view.request.asker, 60), list(self._views.values())
        title = {"question": f"{asker} asks", "permission": f" PERMISSION · {asker} ", "limit": f" LIMIT · {asker} "}
        notes = [f"{queue.index(view) + 1} of {len(queue)}"] if len(queue) > 1 else []
        if not self.entered:
            takes_numbers = view.options and self._home is self._composer and self.columns() >= 60
            by_number = "number and enter, or " if takes_numbers else ""
            notes.append(f"{by_number}{self.key_label('next')} to answer")
        titles = (title[view.request.reason], " · ".join(notes))
        if titles != self._titles:
            self._titles = titles
            self.border_title, self.border_subtitle = Text(titles[0]), Text(titles[1])

    def hints(self) -> list[Hint]:
        label, view = self.key_label, self.view
        if not view:
            return []
        hints = [("enter", "open and copy the address" if view.request.link and not view.written else "answer")]
        if view.request.schema is not None:
            hints = [(label("next"), "next field")]
        elif view.request.multiple and not view.wants_text:
            hints.insert(0, ("space", "tick"))
        elif view.options:
            hints.insert(0, ("↑↓", "choose"))
        if view.scrolls:
            hints.append((label("page_down"), "read on"))
        if len(self._views) > 1:
            hints.append((label("tabs") if view.wants_text or not view.options else "←→", "other requests"))
        return [*hints, (label("decline"), "decline"), (label("interrupt"), "later")]

    async def take_key(self, event: events.Key, action: str) -> bool:
        if not (view := self.view):
            return False
        sideways = {"left": -1, "right": 1}.get(event.key, 0) if view.options and not view.wants_text else 0
        if action == "interrupt":
            return False
        if action == "decline":
            self._answer(None, decline=True)
        elif action in ("page_up", "page_down") and (view.scrolls or not self._form):
            self._page(view, 1 if action == "page_down" else -1)
        elif step := sideways or int(action == "tabs" and len(self._views) > 1):
            queue = list(self._views.values())
            self.screen.set_focus(self)
            self._show(queue[(queue.index(view) + step) % len(queue)])
        elif self._form:
            return self._form.take_key(event, action)
        elif event.key == "enter":
            self._submit(view)
        elif view.options and event.key in ("up", "down"):
            view.index = (view.index + (1 if event.key == "down" else -1)) % len(view.options)
        elif view.wants_text:
            taken = await self._editor.edit_with(event, action)
            view.typed = self._editor.whole_text
            return taken
        else:
            return self._choice_key(view, event.key)
        return True

    def _page(self, view: RequestView, direction: int) -> None:
        if view.scrolls:
            view.top += direction * view.page
        elif view.options:
            view.index = max(0, min(view.index + direction * 10, len(view.options) - 1))

    def _choice_key(self, view: RequestView, key: str) -> bool:
        total = len(view.options)
        if key in ("home", "end"):
            view.index = 0 if key == "home" else total - 1
        elif key == "space" and view.request.multiple:
            self.choose(view.index)
        elif key.isdecimal() and total > 9:
            # A number may have more digits to come, so it only moves.
            number = next((n for n in (int(view.number + key), int(key)) if 0 < n <= total), view.index + 1)
            view.index, view.number = number - 1, str(number)
            return True
        elif key.isdecimal() and 0 < int(key) <= total:
            self.choose(int(key) - 1)
            if not self.entered:
                self.relay.picked_by_digit()
        else:
            return False
        view.number = ""
        return True

    def take_paste(self, text: str) -> bool:
        if self._form:
            return self._form.take_paste(text)
        if not self.view or not self.view.wants_text:
            return False
        self._editor.write(text)
        self.view.typed = self._editor.whole_text
        return True

    def choose(self, index: int) -> None:
        if (view := self.view) and index < len(view.options):
            view.index = index
            if view.options[index] is view.own_words:
                return
            if view.request.multiple:
                view.ticked ^= {index}
            else:
                self._submit(view)

    def _submit(self, view: RequestView) -> None:
        text = view.written
        if view.request.multiple and view.options:
            self._answer([view.options[index].id for index in sorted(view.ticked)] + ([text] if text else []))
        elif not view.wants_text:
            self._answer(view.options[view.index].id)
        elif text:
            self._answer(text)
        elif view.request.link:
            self._hand_over(view.request.link)

    def _hand_over(self, link: str) -> None:
        """A terminal cannot select an address that is wrapped in a frame, and the host may be on another computer."""
        from berry_tui.base.browser import open_in_browser

        self.app.copy_to_clipboard(link)
        elsewhere = aimed("Copied the address. If it does not paste, 'berry inbox' prints it.")
        self.shared.notices.tell("Opened and copied the address." if open_in_browser(link, os.environ) else elsewhere)

    def _answer(self, value: Json, *, decline: bool = False) -> None:
        if not (view := self.view):
            return
        if self.entered:
            self.relay.answered(view, self._views)
        self.screen.set_focus(self._home)
        if view.request.call == AGENT_INPUT:
            if not decline:
                self._send(value)
            return
        if view.request.call == TRUST:
            self.session.trust_put_off = value != "yes"
            if value == "yes":
                self.shared.jobs.ask(Trust(self.session.id))
            return
        session, request, written, view.typed = self.session.id, view.request, view.typed, ""

        async def answer() -> None:
            try:
                await self.session.request(Answer(session, request.call, value, decline=decline))
            except Failure:
                if view.request.call in self._views:
                    view.typed = written
                elif not _is_private(view.request):
                    self._composer.restore(written)
                raise

        self.shared.jobs.spawn(answer)

    def on_schema_form_submitted(self, submitted: "SchemaForm.Submitted") -> None:
        if self._form and self.entered:
            self._answer(submitted.value)

    def on_schema_form_cancelled(self) -> None:
        if self._form and self.entered:
            self._answer(None, decline=True)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_by(-1)

    def on_mouse_scroll_down(self) -> None:
        self._scroll_by(1)

    def _scroll_by(self, direction: int) -> None:
        if self.view:
            self._page(self.view, direction)
            self.redraw()


def _is_private(request: Requested) -> bool:
    """Whether what was typed for it must stay out of the composer, whose draft is saved."""
    return request.secret or asks_password(request.schema)
