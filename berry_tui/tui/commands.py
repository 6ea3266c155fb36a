"""The full screen as the /commands see it. None of this is imported until a command is needed."""

from collections.abc import Callable, Sequence

from textual.theme import Theme

from berry_tui.base.failure import Failure
from berry_tui.front import table
from berry_tui.front.changes import selection_of
from berry_tui.front.conversation import CALL_ID
from berry_tui.front.front_end import Choices, FrontEnd, Option
from berry_tui.front.settings import GRANT_CHANGES, TRUST_WORDS
from berry_tui.tui.body import Body
from berry_tui.tui.keys import FIXED_KEYS, KEYS
from berry_tui.tui.requests.queue import TRUST
from berry_tui.tui.sheets.finder import Finder
from berry_tui.tui.sheets.grants import GrantList
from berry_tui.tui.sheets.picker import Picker
from berry_tui.tui.sheets.sheet import Sheets
from berry_tui.tui.sheets.themes import change_theme
from berry_tui.tui.writing.composer import Composer
from berry_tui.tui.writing.outbox import Outbox
from berry_tui.tui.writing.snippets import command_options

NOTICE_LINES = 4
"""More lines than these are shown as a list."""
_FIRST_MODEL = (
    "Berry can download a model and run it on this machine. To use a provider instead, set its key, "
    "such as OPENAI_API_KEY, and start Berry again."
)


class ScreenCommands(FrontEnd):
    def __init__(
        self,
        sheets: Sheets,
        body: Body,
        composer: Composer,
        outbox: Outbox,
        *,
        use_theme: Callable[[Theme], None],
        copy: Callable[[str], None],
        leave: Callable[[], None],
        open_overview: Callable[[str], None],
    ) -> None:
        super().__init__(sheets.shared.session, typed=True)
        self._shared, self._sheets, self._body, self._composer, self._outbox = (
            sheets.shared, sheets, body, composer, outbox
        )  # fmt: skip
        self._use_theme, self._copy_text, self._leave = use_theme, copy, leave
        self._open_overview = open_overview
        self.lend_terminal = lambda: composer.app.suspend()
        self.own = {
            "/help": self._help,
            "/sessions": self._overview,
            "/inbox": self._overview,
            "/permissions": self._permissions,
            "/trust": self._trust,
            "/runs": self._runs,
            "/diff": self._diff,
            "/find": self._find,
            "/copy": self._copy,
            "/theme": self._theme,
            "/quit": self._quit,
        }

    def run(self, line: str, *, from_composer: bool = False) -> None:
        """Start a command line. A list opens at once, so that the next keys go to it; all else waits for its turn."""
        name, argument = table.split_line(line)
        if not any(snippet.name == name[1:] for snippet in self._shared.session.snippets):
            name = table.ALIASES.get(name, name)
        if name not in table.COMMANDS:
            self._outbox.send(line.strip(), kind="snippet")
        elif not (command := table.begin(self, name, argument)):
            return
        elif command.choices and not argument:
            self._pick(command.choices)
        else:
            spawn = self._shared.jobs.after_earlier if command.slow else self._outbox.in_order
            spawn(lambda: self._finish(name, argument, line if from_composer else ""))

    def offer_models(self, introduction: str = _FIRST_MODEL) -> None:
        """Show the list unasked. An enter that is meant for a draft must not start a download."""
        if not self._sheets.current and (choices := table.COMMANDS["/model"].choices):
            self._pick(choices, introduction, focus=self._may_take_focus)

    def say(self, text: str) -> None:
        self._shared.notices.tell(text)

    def show(self, title: str, lines: Sequence[str]) -> None:
        if len(lines) <= NOTICE_LINES:
            self.say("\n".join(line.strip() for line in lines))
            return
        listing = Picker(self._sheets, title, lambda _: None)
        self._sheets.open(listing, focus=self._may_take_focus)
        listing.fill([Option("", line) for line in lines])

    async def offer(self, choices: Choices) -> None:
        self._pick(choices)

    def draft(self, text: str) -> None:
        self._composer.restore(text)

    @property
    def _may_take_focus(self) -> bool:
        return self._composer.app.focused is self._composer and not self._composer.text

    async def _finish(self, name: str, argument: str, typed_line: str) -> None:
        try:
            await table.finish(self, table.COMMANDS[name], argument)
        except Failure:
            if not (self._composer.text or self._outbox.unsent):
                self._composer.restore(typed_line)
            if name == "/model":
                self.offer_models("Try again, or take another.")
            raise

    def _pick(self, choices: Choices, introduction: str = "", *, focus: bool = True) -> None:
        picker = Picker(self._sheets, choices.title, self._chosen, introduction=introduction, empty=choices.empty)
        self._sheets.open(picker, focus=focus)

        async def load() -> None:
            try:
                picker.fill(await choices.load(self))
            except Failure:
                if self._sheets.current is picker:
                    self._sheets.close()
                raise

        self._shared.jobs.after_earlier(load)

    def _chosen(self, line: str) -> None:
        self._shared.notices.clear()
        if line:
            self.run(line)

    def _help(self, _: str) -> bool:
        bound = self._shared.preferences.keymap.keys
        keys = {", ".join(bound[name]): meaning for name, (_, meaning) in KEYS.items() if bound[name]} | FIXED_KEYS
        picker = Picker(self._sheets, "Keys and commands", lambda name: self.draft(name and f"{name} "))
        self._sheets.open(picker)
        picker.fill([*(Option("", key, meaning) for key, meaning in keys.items()), *command_options()])
        return True

    def _overview(self, words: str) -> bool:
        self._open_overview(words)
        return True

    def _permissions(self, rule: str) -> bool:
        if rule.partition(" ")[0] in GRANT_CHANGES:
            return False
        grants = GrantList(self._sheets)
        self._sheets.open(grants)
        grants.set_query(rule)
        self._shared.jobs.after_earlier(grants.load)
        return True

    def _trust(self, word: str) -> bool:
        """What waits for trust is shown on the card."""
        session = self._shared.session
        if word in TRUST_WORDS:
            session.trust_put_off = not TRUST_WORDS[word]
        elif not word and session.readiness.untrusted:
            session.trust_put_off, session.wanted_request = False, TRUST
            return True
        return False

    def _runs(self, call: str) -> bool:
        if is_id := bool(CALL_ID.fullmatch(call)):
            self._body.open_run(call)
        return is_id

    def _diff(self, what: str) -> bool:
        self._body.open_review(selection_of(what), by_turn=what != "all")
        return True

    def _find(self, text: str) -> bool:
        finder = Finder(self._sheets, self._body.conversation)
        self._body.show_tab("chat")
        self._sheets.open(finder)
        finder.set_query(text)
        return True

    def _copy(self, _: str) -> bool:
        if not (reply := self._body.conversation.last_reply()):
            raise Failure("usage", "There is no reply to copy yet.")
        self._copy_text(reply)
        return True

    def _theme(self, name: str) -> bool:
        change_theme(self._sheets, self._use_theme, name)
        return True

    def _quit(self, _: str) -> bool:
        self._leave()
        return True
