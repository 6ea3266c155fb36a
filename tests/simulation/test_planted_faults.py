"""Each of the simulation's checks can fail: a fault is planted for one test, and the check must name it."""

import asyncio
from copy import copy

import pytest

from berry_tui.protocol.events import Acting, Replied
from berry_tui.runtime.recovery.past import PastReader
from berry_tui.runtime.session import Session
from berry_tui.runtime.steps.step import Step
from berry_tui.runtime.steps.tool_step import ToolStep
from tests.simulation.compositions import Composition
from tests.simulation.crashing import simulate
from tests.simulation.leaves import answer, cancelled, effect, state


def an_effect_starts_before_its_intent_is_committed(monkeypatch):
    async def note(step, note, replaced=""):
        step.journal.record(Acting(step.id, note, replaced))

    monkeypatch.setattr(ToolStep, "note", note)


def recovery_ignores_recorded_replies(monkeypatch):
    apply = PastReader.apply
    monkeypatch.setattr(PastReader, "apply", lambda reader, event: isinstance(event, Replied) or apply(reader, event))


def a_state_write_commits_apart_from_its_record(monkeypatch):
    finish = ToolStep.finish

    def finish_later(step, outcome):
        if step.started.name.endswith("state.write"):
            asyncio.get_running_loop().call_soon(finish, step, outcome)
        else:
            finish(step, outcome)

    monkeypatch.setattr(ToolStep, "finish", finish_later)


def a_message_is_accepted_before_it_is_committed(monkeypatch):
    set_up = Session.__init__

    def set_up_without_waiting(session, *arguments):
        set_up(session, *arguments)
        flush, state = session.journal.flush, session.state
        session.journal.flush = lambda: asyncio.sleep(0) if state.seq in state.mail else flush()

    monkeypatch.setattr(Session, "__init__", set_up_without_waiting)


def recovery_announces_a_finished_task_again(monkeypatch):
    begin = Step.begin

    def begin_and_announce(step):
        begin(step)
        if step.is_task and step.past.outcome:
            step.journal.record(copy(step.past.outcome))

    monkeypatch.setattr(Step, "begin", begin_and_announce)


@pytest.mark.parametrize(
    ("plant", "kinds", "finding"),
    [
        (an_effect_starts_before_its_intent_is_committed, [effect], "An effect happened twice"),
        (recovery_ignores_recorded_replies, [answer], "A recorded request was sent again"),
        (a_state_write_commits_apart_from_its_record, [state], "The result differs"),
        (a_message_is_accepted_before_it_is_committed, [answer, answer], "An accepted message was lost"),
        (recovery_announces_a_finished_task_again, [cancelled], "A completion did not arrive exactly once"),
    ],
)
async def test_the_simulation_finds_it(plant, kinds, finding, monkeypatch, tmp_path):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=finding):
        await simulate(Composition(0, kinds), tmp_path)
