"""What must hold of the database once a composition has ended. It is all worked out afresh from the journal."""

import json
from collections import Counter

from berry_tui.protocol import events
from berry_tui.protocol.events import Purpose, parent_of, run_of
from berry_tui.protocol.state import SessionState
from berry_tui.runtime.limits.allowance import account_of
from berry_tui.runtime.limits.pausing import is_unattended
from berry_tui.store.records import session_scope
from tests.simulation.neighbour import NEIGHBOUR
from tests.simulation.window import SESSION

CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


def _fold(session, journal):
    state = SessionState(session)
    for event in journal:
        state.apply(event)
    return state


def _check_events(stored, journal, what):
    """`stored` is `journal` without whole occurrences, and counts each that it lacks."""
    kept = {event.seq: event for event in stored if not isinstance(event, events.Pruned)}
    assert all(kept[event.seq] == event for event in journal if event.seq in kept), f"{what} has an altered event"
    runs = [event for event in journal if isinstance(event, events.RunStarted) and event.purpose is Purpose.OCCURRENCE]
    pruned = {run.call for run in runs if run.seq not in kept}
    for event in journal:
        whole = (event.seq in kept) != (run_of(getattr(event, "call", "")) in pruned)
        assert whole or isinstance(event, events.Scheduled), f"{what} is not whole: {event}"
    counted = sum(event.count for event in stored if isinstance(event, events.Pruned))
    assert counted == len(pruned), f"{what} counts {counted} pruned occurrences, and lacks {len(pruned)}"


def _check_records(life, session, journal, what):
    """The session's State is what the journal's writes add up to."""
    inputs, records = {}, {}
    for event in journal:
        if isinstance(event, events.Started) and event.name == "runtime.session.state.write":
            inputs[event.call] = event.input
        elif isinstance(event, events.Ended) and event.call in inputs and not event.error:
            records[inputs[event.call]["key"]] = inputs[event.call]["value"], event.value["version"]
    rows = life.disk.read("SELECT key, value, version FROM state WHERE scope = ?", session_scope(session))
    stored = {key: (json.loads(value), version) for key, value, version in rows}
    assert stored == records, f"{what} has other State than its events wrote: {stored}, not {records}"


@check
def check_journal(life):
    stored = life.stored[SESSION]
    _check_events(stored, life.journal, "The journal")
    _check_records(life, SESSION, life.journal, "The session")
    assert _fold(SESSION, stored) == life.seen == life.opened, "The state is not the fold of the journal"


@check
def check_forks(life):
    assert set(life.world.noted("copy")) <= life.stored.keys(), "A fork that was reported has been lost"
    for table in ("events", "bulk", "builds", "environments"):
        sessions = {session for (session,) in life.disk.read(f"SELECT DISTINCT session FROM {table}")}
        assert sessions <= life.stored.keys(), f"Half a fork was left behind in {table}"
        assert table == "bulk" or sessions == life.stored.keys(), f"A session has no {table}"
    for copy in life.stored.keys() - {SESSION, NEIGHBOUR}:
        stored = life.stored[copy]
        (end,) = (event.seq for event in stored if isinstance(event, events.Forked))
        before, message = life.journal[: end - 1], life.journal[end - 1]
        assert getattr(message, message.BULK).startswith(("forked", "rewound")), f"A fork ends at {message}"
        _check_events([event for event in stored if event.seq < end], before, "A fork")
        _check_records(life, copy, before, "A fork")
        state = _fold(copy, stored)
        assert not (state.runs or state.mail or state.schedules or state.requests), "Work goes on in a fork"


@check
def check_spending(life):
    """Each recorded reply is charged once, and the person is asked when an allowance is used up and only then."""
    state, spent, limits = SessionState(SESSION), Counter(), {}
    # A request is the person's if their message waits as it gets ready. The journal shows only that it waited by the
    # time that the request was recorded, so such a reply is charged at most once.
    unsure, maybe_spent = set(), Counter()
    for event in life.journal:
        state.apply(event)
        if isinstance(event, events.Asked | events.Replied) and (draws := state.work[parent_of(event.call)].allowance):
            own = {f"schedule{draws.schedule}": draws.cost_per_day} if draws.cost_per_day else {}
            limits |= own
            if isinstance(event, events.Replied):
                account = maybe_spent if event.call in unsure else spent
                account.update(dict.fromkeys(("home", *own), event.usage.cost or 0))
            elif not is_unattended(state, parent_of(event.call)):
                unsure.add(event.call)
            else:
                assert all(spent[key] < limit for key, limit in own.items()), "A request passed an allowance"
        elif isinstance(event, events.Requested) and (account := account_of(event.call)):
            assert (spent + maybe_spent)[account] >= limits[account], (
                "The person was asked about an allowance that had room"
            )
        elif isinstance(event, events.Answered) and event.value == "continue":
            del spent[account_of(event.call)], maybe_spent[account_of(event.call)]
    charged = Counter(dict(life.disk.read("SELECT account, total(dollars) FROM spending GROUP BY account")))
    is_right = spent <= charged <= spent + maybe_spent
    assert is_right, f"A reply was not charged exactly once: {dict(charged)}, not {dict(spent)}"
