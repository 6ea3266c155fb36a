"""TypeSafe's System One API, which answers questions and writes no text."""

from berry_tui.base.values import to_json
from berry_tui.models.apis.target import Target
from berry_tui.models.connection import ModelFailure, OnDelta, Reply, Request
from berry_tui.models.http.endpoint import Endpoint


class SystemOneConnection:
    def __init__(self, endpoint: Endpoint, target: Target) -> None:
        self.info = target.info
        self._endpoint = endpoint
        self._target = target

    async def complete(self, request: Request, on_delta: OnDelta) -> Reply:
        if request.questions is None:
            raise ModelFailure(
                "unmet_requirement",
                f"{self.info.name} answers only {{state, questions}}. Give {request.routine} a chat model.",
            )
        response = await self._endpoint.fetch("systemone", {"model": self._target.wire_id, **request.questions})
        match response:
            case {"answers": dict(answers), "usage": {"input_tokens": int(read), "output_tokens": int(written)}}:
                return Reply(text=to_json(answers), usage=self._target.usage(read, written))
            case {"answers": dict(answers)}:
                return Reply(text=to_json(answers))
        raise self._endpoint.bad_response("has no answers")
