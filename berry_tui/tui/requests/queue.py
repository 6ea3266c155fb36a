"""What the card can show: the session's requests, and the questions that the screen itself asks."""

from berry_tui.front.wording import host_path
from berry_tui.protocol.events import Requested
from berry_tui.protocol.values import Choice
from berry_tui.tui.session import ShownSession

AGENT_INPUT, TRUST = "input", "trust"
"""The ids of the screen's own questions."""


def open_requests(session: ShownSession) -> dict[str, Requested]:
    state, ready = session.state, session.readiness
    requests = list(state.requests.values())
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
