"""A position in a generator: decide, run the batch of calls, and decide again until there is an answer."""

from collections.abc import Sequence
from functools import partial

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.instructions import render
from berry_tui.language.routine import ToolUse
from berry_tui.models.connection import ModelInfo, Request, ToolSpec
from berry_tui.protocol.events import Asked, Emitted, Ended, Event, Purpose, Read, Replied, Source, Started
from berry_tui.protocol.values import ToolCall
from berry_tui.runtime.coaching.coach import Coach
from berry_tui.runtime.contracts import check_output, json_answer
from berry_tui.runtime.hooks.turns import Beginning, TurnHooks, check_goes_on
from berry_tui.runtime.kinds.briefing import Briefing
from berry_tui.runtime.kinds.configure import Choices, choose
from berry_tui.runtime.kinds.git_state import GitStates
from berry_tui.runtime.kinds.offering import list_mcp_tools
from berry_tui.runtime.kinds.planning import review
from berry_tui.runtime.kinds.selections import selected
from berry_tui.runtime.mcp import McpServers
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.invocation import Invocation, Slot
from berry_tui.runtime.steps.mailbox import Receive, expects_mail, steering
from berry_tui.runtime.talking import first_calls
from berry_tui.runtime.talking.conversation import Conversation
from berry_tui.runtime.talking.dialogue import CORRECTIONS, Dialogue
from berry_tui.runtime.talking.inference import Prompt, check_setting
from berry_tui.runtime.talking.repeats import GoingInCircles, Repeats
from berry_tui.runtime.talking.residents import Conversations
from berry_tui.runtime.talking.slips import as_meant, call_in_text
from berry_tui.runtime.talking.summaries import Compacting, summarise


async def generate(
    conversations: Conversations, git: GitStates, mcp: McpServers, beginning: Beginning, call: Call
) -> Json:
    if call.run.purpose is Purpose.COMPACTION:
        return await _compact(conversations, git, call)
    await _wait_for_compaction(call)
    routine = call.routine
    resident = call.is_main and routine.port.input
    dialogue = await _resident_dialogue(conversations, call) if resident else await _dialogue(conversations, call)
    call.conversation = dialogue.conversation
    is_new = resident or not dialogue.conversation.whole()  # A follow-up has been told its input, and has mail.
    await (hooks := TurnHooks(dialogue, beginning)).session_start()
    told = await _tell_input(dialogue, hooks) if is_new else None
    values = await selected(call)
    render(routine, values)  # A selection that finds nothing fails the position before any server is started.
    generator = _Generator(dialogue, Briefing(dialogue, values, await list_mcp_tools(call, mcp), git), hooks)
    generator.first_calls += first_calls.asked_for(told)
    source = call.entered.source if call.entered and call.entered.anew else call.run.started.source
    answer: Json = None
    read: Read | None = None
    while True:
        problem: Problem | None = None
        try:
            if not read or await generator.hear(read):
                answer = await _whole_turn(generator, dialogue, hooks, source, reviewed=resident)
        except Failure as failure:
            # A resident's failure ends only its turn while it has tasks or messages to stay for.
            if isinstance(failure, GoingInCircles) or not (resident and expects_mail(call)):
                raise
            problem = failure.problem
        else:
            if not _goes_on(call):
                return answer
        read = await call.result(Receive(call, problem))
        source = read.source
        await _wait_for_compaction(call)


async def _whole_turn(
    generator: "_Generator", dialogue: Dialogue, hooks: TurnHooks, source: Source, *, reviewed: bool
) -> Json:
    """Go on until the model has answered, and neither the person's review of a plan nor a hook has more to say."""
    continuations, again = 0, False
    while True:
        batches = generator.batches
        answer = await generator.turn(source)
        continuations *= generator.batches == batches
        if reviewed and (speaker := await review(dialogue, answer, source)):
            source = speaker
        elif await hooks.keeps_going(answer, continuations, again=again):
            source, continuations, again = "runtime", continuations + 1, True
        else:
            return answer


async def _compact(conversations: Conversations, git: GitStates, call: Call) -> None:
    """Summarise for /compact. This works on a copy, since a run that waits for tasks may hold the conversation."""
    assert call.entered
    thread, seq = call.routine.name, call.entered.seq
    dialogue = Dialogue(call, await conversations.stored(thread, before=seq))
    last = await call.journal.history.last(Asked, "thread = ? AND seq < ?", thread, seq)
    briefing = Briefing(dialogue, {}, {}, git, instructions=last.instructions if isinstance(last, Asked) else "")
    prompt = _Generator(dialogue, briefing, TurnHooks(dialogue, Beginning())).prompt(await choose(dialogue, [], 0))
    compacting = Compacting(seq, call.input or "")
    conversations.extend(await summarise(call, dialogue.conversation, prompt, compacting=compacting))


async def _wait_for_compaction(call: Call) -> None:
    if call.is_main and not call.peek_past():
        runs = call.journal.state.runs.values()
        await call.wait_until(lambda: not any(run.purpose is Purpose.COMPACTION for run in runs))


def _goes_on(call: Call) -> bool:
    return not call.routine.next and expects_mail(call)


async def _tell_input(dialogue: Dialogue, hooks: TurnHooks) -> Read:
    """Add the position's input to its conversation. For a resident, that is the message which started the run."""
    call = dialogue.call
    opening = call.take_opening()
    added = await hooks.screen(call.input, _is_from_person(call, opening))
    if opening is None:
        told = dialogue.tell(call.input)
    else:
        told = dialogue.tell(None if opening.source == "runtime" else call.input, opening.source, opening.mail)
    hooks.add(added)
    return told


def _is_from_person(call: Call, opening: Read | None) -> bool:
    if opening:
        return opening.source == "user"
    is_entry = call.is_main and call.routine.id == call.run.linked.entry.id and not call.routine.port.input
    return is_entry and call.run.started.source in ("user", "input")


async def _dialogue(conversations: Conversations, call: Call) -> Dialogue:
    """A new conversation or, for a follow-up, that of the task which it follows."""
    if not (thread := call.kept_thread):
        return Dialogue(call)
    assert call.entered
    if thread == f"@{call.id}":
        return Dialogue(call, Conversation(thread))
    return Dialogue(call, await conversations.stored(thread, before=call.entered.seq))


async def _resident_dialogue(conversations: Conversations, call: Call) -> Dialogue:
    """A resident's stored conversation, up to the position's first step."""
    name, first = call.routine.name, call.peek_past()
    before = first.outcome.seq if first and first.outcome else call.journal.state.seq + 1
    return Dialogue(call, await conversations.of(name, before=before, run=call.run.id))


class _Generator:
    def __init__(self, dialogue: Dialogue, briefing: Briefing, hooks: TurnHooks) -> None:
        self._hooks = hooks
        self._dialogue = dialogue
        self._call = dialogue.call
        self._routine = dialogue.call.routine
        self._briefing = briefing
        self._decisions = 0
        self.batches = 0
        """How many of the model's replies have called tools."""
        self._repeats = Repeats(dialogue)
        self._coach = Coach(dialogue)
        self.first_calls: list[JsonObject] = []

    async def hear(self, read: Read) -> bool:
        """Says whether the model gets the message, which a hook may have refused."""
        if read.thread or read.source != "user":
            self._dialogue.conversation.apply(read)
        elif not await self._hooks.pass_on(read):
            return False
        self._repeats.hear(read)
        self._coach.hear(read)
        self.first_calls += first_calls.asked_for(read)
        return True

    async def turn(self, source: Source) -> Json:
        """Ask the model and run its calls until it answers. `source` sent the message that starts the turn."""
        dialogue, call, routine = self._dialogue, self._call, self._routine
        dialogue.corrections = 0
        self._repeats.begin_turn(source)
        self._briefing.look_again()
        owes_answer, slips = source in ("user", "input", "runtime"), 0
        made: Sequence[ToolCall] = ()
        while True:
            for read in steering(call):
                owes_answer |= await self.hear(read) and read.source == "user"
            if self.first_calls:
                await first_calls.make(dialogue, self.first_calls)
                self.first_calls = []
            await self._hooks.session_start()
            await self._briefing.update()
            await self._coach.prepare()
            self._decisions += 1
            choices = await choose(dialogue, [use.name for use in self._offered()], self._decisions)
            if dialogue.corrections:
                choices.allowed = []
            prompt = self.prompt(choices)
            reply = await dialogue.ask(prompt, partial(self._make_room, prompt))
            self._coach.progress.replied(with_calls=bool(reply.calls))
            if reply.calls:
                made, self.batches = reply.calls, self.batches + 1
                await self._repeats.check(reply.calls, responses := await self._run_batch(reply, choices))
                self._coach.note(reply.calls, responses)
                check_goes_on(next((one.halt for one in responses if isinstance(one, Ended) and one.halt), ""))
                # A task that it has started is an answer of a kind, and its result brings another turn.
                owes_answer &= not any(isinstance(response, Started) for response in responses)
                if dialogue.corrections:
                    dialogue.correct(Failure("invalid_output", f"{routine.name} called a tool instead of answering."))
            elif routine.output is None or (not routine.port.output and _goes_on(call)):
                slip = self._slip(reply, made, owes_answer) if dialogue.may_interject else None
                if not slip:
                    return reply.text  # What it says while it waits for its tasks is not its output.
                if (slips := slips + 1) > CORRECTIONS:
                    fix = f"It was corrected {CORRECTIONS} times. Try again, or choose another model."
                    raise Failure("invalid_output", f"{reply.model} {slip[0]}. {fix}")
                dialogue.tell(slip[1], "runtime")
            else:
                try:
                    check_output(routine, value := json_answer(reply))
                except Failure as failure:
                    dialogue.correct(failure)
                else:
                    if routine.port.output:
                        call.instant(Emitted("", routine.name, value, shown=call.connected))
                    return value

    async def _make_room(self, prompt: Prompt, refused: bool) -> None:
        await summarise(self._call, self._dialogue.conversation, prompt, refused=refused)
        self._briefing.look_again()
        await self._briefing.update()

    def _slip(self, reply: Replied, made: Sequence[ToolCall], owes_answer: bool) -> tuple[str, str] | None:
        """What is wrong with an answer, if anything: in words for the person, and for the model."""
        if tool := call_in_text(reply.text, (use.name for use in self._offered()), made):
            return (
                f"wrote a call to {tool} as text, and Berry never runs text",
                f"You wrote a call to {tool} as text, so nothing was run. Make it as a tool call, or answer in words.",
            )
        if owes_answer and self._call.is_main and not self._routine.next and not reply.text.strip():
            return "gave an empty answer", "Your answer was empty. Answer the person now, in words."
        return None

    @property
    def _tools(self) -> dict[ToolUse, ToolSpec]:
        return self._briefing.prefix.tools

    def _offered(self) -> list[ToolUse]:
        return self._briefing.prefix.offered(self._dialogue.conversation)

    def prompt(self, choices: Choices) -> Prompt:
        call, routine = self._call, self._routine

        def request(info: ModelInfo) -> Request:
            if choices.max_output_tokens != routine.max_output_tokens:
                check_setting(routine.name, info, "max_output_tokens", choices.max_output_tokens)
            instructions, tools = self._briefing.prefix.for_request(info, self._dialogue.conversation)
            masked = choices.allowed is not None and any(tool.name not in choices.allowed for tool in tools)
            preferred = call.journal.state.settings.effort if "effort" in info.supported_parameters else ""
            return Request(
                routine=routine.name,
                input=call.input,
                instructions=instructions,
                messages=(),
                tools=tools,
                allowed=choices.allowed if masked else None,
                shunned=self._coach.progress.shunned,
                expected=self._coach.progress.expected,
                schema=routine.output,
                effort=choices.effort or preferred or None,
                approximate_effort=not choices.effort,
                max_output_tokens=choices.max_output_tokens,
                cache_key=call.journal.state.id,
            )

        return Prompt(choices.need, request, shown=call.speaks and routine.output is None)

    async def _run_batch(self, reply: Replied, choices: Choices) -> list[Event]:
        offered = {use.name: use for use in self._offered()}
        steps: list[Invocation] = []
        for index, given in enumerate(reply.calls):
            asked = self._briefing.prefix.as_meant(given)
            refusal = self._refusal(asked, reply, offered, choices)
            if not refusal and len(reply.calls) == 1 and self._coach.leaves_text_out(asked):
                asked, refusal = await self._coach.completed(asked, choices.need)
            use = offered.get(asked.name, ToolUse(asked.name))
            spec, past = self._tools.get(use), self._call.peek_past()
            # What is on record stays, however this version would read the call.
            input = past.opening.input if past and past.opening else as_meant(asked.input, spec and spec.input)
            step = self._call.invoke(use, input, Slot(self._dialogue.conversation.thread, index), refusal)
            step.earlier = tuple(steps)
            steps.append(step)
            step.begin()
        return [await self._response_of(step) for step in steps]

    async def _response_of(self, step: Invocation) -> Event:
        await self._call.wait_until(lambda: step.response)
        assert step.response
        self._dialogue.conversation.apply(step.response)
        return step.response

    def _refusal(
        self, asked: ToolCall, reply: Replied, offered: dict[str, ToolUse], choices: Choices
    ) -> Failure | None:
        if asked.fault or reply.truncated:
            fault = asked.fault or "the reply was cut off by the output limit"
            return Failure("invalid_input", f"{asked.name} was not run: {fault}")
        if asked.name not in offered:
            deferred = next((use for use in self._tools if use.name == asked.name), None)
            shown = ", ".join(name for name in offered if name not in self._briefing.prefix.unlisted)
            hint = f"Load {deferred.address} first." if deferred else f"There are: {shown or 'none'}."
            return Failure("unknown_tool", f"There is no tool {asked.name} to call. {hint}")
        if choices.allowed is not None and asked.name not in choices.allowed:
            allowed = ", ".join(choices.allowed) or "none"
            return Failure("masked_tool", f"{asked.name} is not allowed in this step. Allowed: {allowed}.")
        return None
