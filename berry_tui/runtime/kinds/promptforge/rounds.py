"""One model round of a prompt, with its retries."""

from berry_tui.base.failure import Failure
from berry_tui.base.values import JsonObject
from berry_tui.language.promptforge.prompt import Role
from berry_tui.models.connection import ModelInfo, Request, ToolSpec
from berry_tui.protocol.events import Replied
from berry_tui.runtime.kinds.promptforge.message_list import MessageList
from berry_tui.runtime.kinds.promptforge.roles import need_named, need_of, shortfalls
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.talking.inference import Attempt, Inference, Prompt


class Round:
    """`asked` is what Lua wants: a role or a model, its options, the tools in scope and the change to the list."""

    def __init__(self, owner: Call, messages: MessageList, asked: JsonObject, tools: list[ToolSpec]) -> None:
        self.owner = owner
        self._messages = messages
        self._asked = asked
        self._tools = tools
        self._attempt = Attempt()
        messages.change(asked["kept"], asked["added"])
        messages.instructions = asked.get("instructions", messages.instructions)

    def inference(self) -> Inference:
        owner, asked, messages = self.owner, self._asked, self._messages
        label, config = asked.get("role"), owner.run.setup.config
        need = need_of(owner.routine, label, config) if label else need_named(asked.get("model", ""))
        shown = asked.get("shown", False) and owner.connected
        prompt = Prompt(need, self._request, shown, messages.recorded, messages.unrecorded())
        messages.thread = f"#{owner.id}/{asked['list']}"
        return Inference(owner, messages, prompt, self._attempt)

    def answer(self, reply: Replied) -> JsonObject | None:
        """What Lua is told, or None if the request is to be sent again."""
        self._messages.hear(reply)
        if reply.retry_in is not None:
            self._attempt = self._attempt.after(reply)
            return None
        return {
            "text": reply.text,
            "calls": [{"id": call.id, "name": call.name, "arguments": call.input} for call in reply.calls],
            "faults": [call.fault for call in reply.calls],
            "truncated": reply.truncated,
            "error": reply.error,
        }

    def _request(self, info: ModelInfo) -> Request:
        owner, asked, routine = self.owner, self._asked, self.owner.routine
        assert routine.prompt
        label = asked.get("role", "")
        role = routine.prompt.roles.get(label, Role())
        # The person may have chosen another model since the run was prepared.
        if missed := shortfalls(label, role, info):
            raise Failure("unmet_requirement", f"Unmet requirement: {missed[0]}")
        if self._tools and info.tools == "no":
            raise Failure("unmet_requirement", f"Tools are in scope, but {info.name} cannot call any. Choose another.")
        return Request(
            routine=routine.name,
            input=[owner.input, owner.started.input, *(record["content"] for record in asked["added"])],
            instructions=self._messages.instructions,
            messages=(),
            tools=self._tools,
            thinking=role.thinking,
            temperature=asked.get("temperature"),
            max_output_tokens=asked.get("max_tokens"),
            cache_key=owner.journal.state.id,
        )
