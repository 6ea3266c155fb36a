"""From the host's frames to the screen."""

from typing import TYPE_CHECKING

from berry_tui.protocol import frames

if TYPE_CHECKING:
    from berry_tui.tui.app import ChatApp


async def follow_frames(chat: "ChatApp") -> None:
    session, transcript = chat.session, chat.transcript
    while True:
        changed = False
        for frame in await session.client.receive():
            if isinstance(frame, frames.Delta):
                session.state.add_delta(frame.call, frame.text, frame.reasoning)
                transcript.add_delta(frame.call, frame.text, frame.reasoning)
            elif not isinstance(frame, frames.Stalled):
                changed = True
                with chat.reporting():
                    _show(chat, frame)
            if chat.body.reader:
                chat.body.reader.take(frame)
        if changed:
            chat.redraw()


def _show(chat: "ChatApp", frame: frames.AnyFrame) -> None:
    session, before, needed_model = chat.session, chat.session.ready, chat.session.needs_model
    if isinstance(frame, frames.Snapshot) and not frame.state.seq:
        chat.body.close_reader()
    session.take(frame)
    match frame:
        case frames.Update():
            chat.transcript.apply(frame.events)
            chat.outbox.follow_session()
            if chat.alerts:
                chat.alerts.heard(frame.events)
        case frames.Printed():
            chat.transcript.show_tail(frame.call, frame.tail)
        case frames.Inbox() if chat.alerts:
            chat.alerts.inbox_changed(frame.waiting)
        case frames.Snapshot():
            chat.transcript.load(frame.page, frame.state.streams)
            chat.outbox.follow_session()
        case frames.Ready():
            chat.greet()
            if frame.why and frame.why != before.why and not chat.transcript.is_empty:
                chat.tell(frame.why)
            if session.needs_model and not needed_model:
                from berry_tui.tui.commands.models import offer_models

                offer_models(chat)
