"""Going back in a conversation, and keeping it short. The session that is left behind stays as it was."""

from typing import TYPE_CHECKING

from berry_tui.base.failure import Failure
from berry_tui.protocol.commands import Compact, Fork, Hit, ListMessages, Retry, Undo
from berry_tui.tui.sheets.finder import Finder
from berry_tui.tui.sheets.picker import Item, Picker
from berry_tui.tui.wording import count, dollars

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp

TOLD_FILES = 3
_ORIGINAL = "This is a fork; the original is in /sessions."


def edit(chat: "ChatApp", _: str) -> None:
    _pick_message(chat, "Edit a message and send it again", undo=False)


def rewind(chat: "ChatApp", _: str) -> None:
    _pick_message(chat, "Rewind to before a message, and undo the file edits since", undo=True)


def fork(chat: "ChatApp", _: str) -> None:
    chat.session.require_stored()
    chat.outbox.open(lambda session: chat.session.client.request(Fork(session)), then=lambda: chat.tell(_ORIGINAL))


def _pick_message(chat: "ChatApp", title: str, *, undo: bool) -> None:
    chat.session.require_stored()
    messages: dict[str, Hit] = {}
    picker = Picker(title, lambda seq: _go_back(chat, messages[seq], undo=undo))
    chat.open_sheet(picker)

    async def load(session: str) -> None:
        messages.update((str(hit.seq), hit) for hit in await chat.session.client.request(ListMessages(session)))
        picker.fill([Item(seq, hit.snippet) for seq, hit in reversed(messages.items())], next(iter(messages), ""))

    chat.when_attached(load)


def _go_back(chat: "ChatApp", message: Hit, *, undo: bool) -> None:
    client, session = chat.session.client, message.session.id
    files: list[str] = []

    async def copy(_: str) -> str:
        if undo:
            files.extend(await client.request(Undo(session, message.seq)) or ["There were no file edits to undo."])
        try:
            return await client.request(Fork(session, message.seq))
        except Failure as failure:
            raise Failure(failure.code, "\n".join([failure.message, *files])) from failure

    def arrived() -> None:
        chat.composer.restore(message.snippet)
        chat.tell("\n".join([*(files if len(files) <= TOLD_FILES else ()), _ORIGINAL]))
        if len(files) > TOLD_FILES:
            report = Picker("What became of each file", lambda _: None)
            chat.open_sheet(report)
            report.fill([Item(line, line) for line in files])

    chat.outbox.open(copy, then=arrived)


def retry(chat: "ChatApp", _: str) -> None:
    chat.when_attached(lambda session: chat.session.client.request(Retry(session)))


def compact(chat: "ChatApp", _: str) -> None:
    async def summarise(session: str) -> None:
        chat.tell(notice := "Summarising the conversation…")
        await chat.session.client.request(Compact(session))
        if chat.status.notice == notice:
            chat.tell("")

    chat.when_attached(summarise)


def usage(chat: "ChatApp", _: str) -> None:
    state, window = chat.session.state, chat.session.ready.context
    share = f" of {window:,} ({state.context_tokens / window:.0%})" if window else ""
    cost = f"It has cost {dollars(state.cost)}, tasks included." if state.cost else "No cost is known."
    chat.tell(f"At the last reply the conversation was {count(state.context_tokens, 'token')}{share}. {cost}")


def copy(chat: "ChatApp", _: str) -> None:
    if not (reply := chat.body.conversation.last_reply()):
        raise Failure("command", "There is no reply to copy yet.")
    chat.copy(reply)


def find(chat: "ChatApp", text: str) -> None:
    finder = Finder(chat.body.conversation)
    chat.body.show_tab("chat")
    chat.open_sheet(finder)
    finder.set_query(text)
