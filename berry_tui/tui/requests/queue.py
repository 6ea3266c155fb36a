"""What the card can show: the session's requests, one from the inbox, and the questions that the screen itself asks."""

from msgspec.structs import replace

from berry_tui.base.text import one_line
from berry_tui.front.wording import host_path
from berry_tui.protocol.events import Requested
from berry_tui.protocol.frames import Waiting
from berry_tui.protocol.values import Choice
from berry_tui.tui.session import ShownSession

AGENT_INPUT, TRUST = "input", "trust"
"""The ids of the screen's own questions."""


def queued_as(waiting: Waiting) -> str:
    """The id on the card of another session's request. A request's own id is unique only within its session."""
    return f"{waiting.session}/{waiting.request.call}"


def open_requests(session: ShownSession) -> dict[str, Requested]:
    state, ready = session.state, session.readiness
    requests = list(state.requests.values())
    if (one := session.visiting) and queued_as(one) in map(queued_as, session.waiting_elsewhere):
        asker = f"{one_line(one.request.asker, 20)} in “{one_line(one.title or one.session, 24)}”"
        requests.append(replace(one.request, call=queued_as(one), asker=asker))
    if session.asks_trust:
        prompt = (
            f"Trust {host_path(session.client, state.settings.folder)}? It brings these, which are off until you do."
        )
        choices = Choice("no", "Not now", "/trust asks again"), Choice("yes", "Trust this folder")
        requests.append(Requested(TRUST, "Berry", prompt, "permission", "\n".join(ready.untrusted), choices=choices))
    if ready.form is not None and not state.busy:
        prompt = ready.description or "Fill in its input."
        requests.append(Requested(AGENT_INPUT, ready.agent, prompt, schema=ready.form))
    return {request.call: request for request in requests}
