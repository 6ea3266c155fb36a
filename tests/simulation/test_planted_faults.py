"""Each of the simulation's checks can fail: a fault is planted for one test, and the check must name it."""

import asyncio
import json
from copy import copy
from dataclasses import replace

import pytest

from berry_tui.base.environment import Environment
from berry_tui.protocol.events import Acting, Replied
from berry_tui.protocol.review import Selection, UndoPlan
from berry_tui.runtime import setup
from berry_tui.runtime.builtin.mcp import WithMcp
from berry_tui.runtime.commands import rewinding, undoing
from berry_tui.runtime.kinds import generator
from berry_tui.runtime.limits.delays import Delays
from berry_tui.runtime.recovery.past import PastReader
from berry_tui.runtime.session import Session
from berry_tui.runtime.steps.call import Call
from berry_tui.runtime.steps.run import Run
from berry_tui.runtime.steps.step import Step
from berry_tui.runtime.steps.tool_step import ToolStep
from berry_tui.runtime.talking import inference
from berry_tui.store import copying, pruning
from berry_tui.store.database import Database
from berry_tui.store.spending import Spending
from tests.simulation import changes, crashing
from tests.simulation.compositions import Composition
from tests.simulation.crashing import simulate
from tests.simulation.leaves import answer, cancelled, effect, mcp, state
from tests.simulation.turns import compacted, forked, rewound
from tests.simulation.window import SESSION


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
    """Only the second of three. The person would take a session that lacks the first or the last for an idle one."""
    set_up = Session.__init__

    def set_up_without_waiting(session, *arguments):
        set_up(session, *arguments)
        flush, state = session.journal.flush, session.state

        def is_second():
            return state.seq in state.mail and state.mail[state.seq].content == "answer_2"

        session.journal.flush = lambda: asyncio.sleep(0) if is_second() else flush()

    monkeypatch.setattr(Session, "__init__", set_up_without_waiting)


def recovery_announces_a_finished_task_again(monkeypatch):
    begin = Step.begin

    def begin_and_announce(step):
        begin(step)
        if step.is_task and step.past.outcome:
            step.journal.record(copy(step.past.outcome))

    monkeypatch.setattr(Step, "begin", begin_and_announce)


def a_restart_cuts_a_wait_short(monkeypatch):
    pause = Delays.pause

    def pause_unless_restored(delays, waiter, call, moment, failed_at=0, **options):
        restored = failed_at and failed_at <= waiter.run.restored_at
        return pause(delays, waiter, call, 0 if restored else moment, failed_at, **options)

    monkeypatch.setattr(Delays, "pause", pause_unless_restored)
    monkeypatch.setattr(changes, "OUTAGES", ["rate_limited"])
    monkeypatch.setattr(crashing, "ARRIVALS", [{"again": True}])


def a_restored_request_fails_instead_of_waiting(monkeypatch):
    waits_for = Call.waits_for
    monkeypatch.setattr(Call, "waits_for", lambda call, failure: not call.run.restored_at and waits_for(call, failure))


def a_restored_run_keeps_the_rules_that_it_began_with(monkeypatch):
    scope = Run.scope

    def without_deny_rules(run):
        now = scope(run)
        return replace(now, policy=replace(now.policy, deny=())) if run.restored_at else now

    monkeypatch.setattr(Run, "scope", without_deny_rules)


def a_broken_file_counts_as_no_rules_after_a_restart(monkeypatch):
    scope = Run.scope

    def as_if_readable(run):
        now = scope(run)
        return replace(now, policy=replace(now.policy, unreadable=None)) if run.restored_at else now

    monkeypatch.setattr(Run, "scope", as_if_readable)


def a_new_environment_is_not_stored(monkeypatch):
    monkeypatch.setattr(crashing, "ARRIVALS", [{"again": True}])

    def keep_the_first(database, session, environment):
        database.write(
            "environments", "INSERT OR IGNORE INTO environments VALUES (?, ?)", (session, json.dumps(environment))
        )

    monkeypatch.setattr(setup, "keep_environment", keep_the_first)


def a_missing_secret_is_done_without(monkeypatch):
    monkeypatch.setattr(Environment, "require", lambda environment, names: None)
    monkeypatch.setattr(crashing, "ARRIVALS", [{"again": True, "secrets": False}])


def an_occurrence_is_counted_apart_from_its_removal(monkeypatch):
    remove_later, count = Database.remove_later, pruning._Editor._count
    databases = []

    def noting_the_database(database, removal):
        databases.append(database)
        remove_later(database, removal)

    def count_later(editor, *arguments):
        # Only as it happens, and not while a crash is put back.
        if not databases[-1].failure:
            databases[-1].remove_later(lambda connection: count(pruning._Editor(connection, SESSION), *arguments))

    monkeypatch.setattr(Database, "remove_later", noting_the_database)
    monkeypatch.setattr(pruning._Editor, "_count", count_later)


def a_reply_is_charged_apart_from_its_record(monkeypatch):
    add = Spending.add

    def add_later(spending, accounts, dollars):
        asyncio.get_running_loop().call_soon(add, spending, list(accounts), dollars)

    monkeypatch.setattr(Spending, "add", add_later)


def a_restored_run_ignores_the_allowance(monkeypatch):
    used_up = inference.used_up
    monkeypatch.setattr(
        inference, "used_up", lambda run, meter: asyncio.sleep(0) if run.restored_at else used_up(run, meter)
    )


def a_restored_turn_does_not_wait_for_the_summary(monkeypatch):
    wait = generator._wait_for_compaction
    monkeypatch.setattr(
        generator, "_wait_for_compaction", lambda call: asyncio.sleep(0) if call.run.restored_at else wait(call)
    )


def an_mcp_call_counts_as_a_read(monkeypatch):
    find = WithMcp.__missing__
    monkeypatch.setattr(WithMcp, "__missing__", lambda tools, name: replace(find(tools, name), effect="read"))


def a_fork_is_not_marked_while_it_is_copied(monkeypatch):
    monkeypatch.setattr(copying, "discard", lambda database, session: asyncio.sleep(0))


def a_rewind_undoes_only_what_is_still_running(monkeypatch):
    stop_since, undo = rewinding.stop_since, undoing.undo

    async def stop_and_undo(session, since, **options):
        running, lines = session.state.main_run, await stop_since(session, since, **options)
        if running:
            await undo(session, Selection(since=since), unsure=True)
        return lines

    monkeypatch.setattr(rewinding, "stop_since", stop_and_undo)
    monkeypatch.setattr(undoing, "undo", lambda *given, **options: asyncio.sleep(0, UndoPlan("", [], [])))


@pytest.mark.parametrize(
    ("plant", "kinds", "finding"),
    [
        (an_effect_starts_before_its_intent_is_committed, [effect], "An effect happened twice"),
        (recovery_ignores_recorded_replies, [answer], "A recorded request was sent again"),
        (a_state_write_commits_apart_from_its_record, [state], "other State than its events wrote"),
        (a_message_is_accepted_before_it_is_committed, [answer, answer, answer], "An accepted message was lost"),
        (recovery_announces_a_finished_task_again, [cancelled], "A completion did not arrive exactly once"),
        (a_restart_cuts_a_wait_short, [changes.outage], "did not wait for its provider"),
        (a_restored_request_fails_instead_of_waiting, [changes.outage_in_occurrence], "The result is wrong"),
        (a_restored_run_keeps_the_rules_that_it_began_with, [changes.forbidden], "A forbidden effect happened"),
        (a_broken_file_counts_as_no_rules_after_a_restart, [changes.broken], "A forbidden effect happened"),
        (a_new_environment_is_not_stored, [changes.reopened], "The result is wrong"),
        (a_missing_secret_is_done_without, [answer], "without its own secret"),
        (an_occurrence_is_counted_apart_from_its_removal, [changes.recurring], "pruned occurrences, and lacks"),
        (a_reply_is_charged_apart_from_its_record, [changes.outage_in_occurrence], "not charged exactly once"),
        (a_restored_run_ignores_the_allowance, [changes.allowance], "A request passed an allowance"),
        (a_restored_turn_does_not_wait_for_the_summary, [answer, compacted], "did not (wait for|get) the summary"),
        (an_mcp_call_counts_as_a_read, [mcp], "An effect happened twice"),
        (a_fork_is_not_marked_while_it_is_copied, [answer, forked], "Half a fork was left behind"),
        (a_rewind_undoes_only_what_is_still_running, [rewound], "A rewind left an edit in place"),
    ],
)
async def test_the_simulation_finds_it(plant, kinds, finding, monkeypatch):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=finding) as found:
        await simulate(Composition(0, kinds))
    assert "writes: []" not in found.value.__notes__[0], "It is to show only after a crash"
