"""What must hold of a composition's journal and of the world once it has ended, however often it crashed."""

import re
from collections import Counter

from berry_tui.models.retry import MAX_ATTEMPTS
from berry_tui.protocol import events
from berry_tui.protocol.events import Purpose, parent_of, run_of
from tests.simulation.provider import MEMORABLE, NAMED_SECONDS
from tests.simulation.senders import SENT, TRIGGERS, handled
from tests.simulation.surroundings import FIRST_NOTES, KEY_VALUE, SECRET
from tests.simulation.window import SESSION

CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


def check_result(life, uncrashed):
    result, other = life.result, uncrashed.result
    assert result == other, f"The result differs: {list(result - other)}, not {list(other - result)}"


def check_accepted(life):
    posted = {event.content for event in life.survived if isinstance(event, events.Posted) and not event.origin}
    assert not (lost := set(life.world.noted("sent")) - posted), f"An accepted message was lost: {lost}"


def check_pruned_at_all(uncrashed):
    """Or the checks of pruning would prove nothing."""
    pruned = any(isinstance(event, events.Pruned) for event in uncrashed.stored[SESSION])
    assert pruned == ("recurring" in uncrashed.composition.steps.values()), "Nothing was pruned"


@check
def check_requests(life):
    sent = life.world.noted("asked")[life.asked_before :]
    recorded = Counter(event.opaque for event in life.survived if isinstance(event, events.Replied))
    for fingerprint, count in Counter(sent).items():
        most = MAX_ATTEMPTS if fingerprint.startswith("overloaded") else 1
        assert recorded[fingerprint] + count <= most, f"A recorded request was sent again: {fingerprint}"
    announced = sum(isinstance(event, events.Asked) for event in life.journal[len(life.survived) :])
    assert len(sent) == announced, f"{len(sent)} requests were sent, and {announced} are on record"
    first = {}
    for asked in life.events(events.Asked):
        settings = asked.model, asked.instructions, asked.tools, asked.effort
        assert first.setdefault(asked.call, settings) == settings, f"{asked.name} was asked again with other settings"


@check
def check_waits(life):
    """Berry keeps to the time that a provider names, unless the person does something that has it try at once."""
    for failed in life.events(events.Replied, retry_in=NAMED_SECONDS):
        again = next(one for one in life.events(events.Asked, name=failed.name) if one.seq > failed.seq)
        hurried = any(failed.at - 1 < moment < again.at for moment in life.world.noted("hurried"))
        assert hurried or again.at >= failed.at + NAMED_SECONDS, f"{failed.name} did not wait for its provider"
    for failed in life.events(events.Replied, waits=True):
        delays = [one for one in life.events(events.Delayed, call=parent_of(failed.call)) if one.seq < failed.seq]
        assert delays and delays[-1].problem, f"{failed.name} waited, and the person was not shown it"


@check
def check_effects(life):
    paid, payments = Counter(life.world.noted("paid")), life.payments
    assert max(paid.values(), default=0) <= 1, f"An effect happened twice: {paid}"
    begun = {event.call for event in life.survived if isinstance(event, events.Acting) and event.call in payments}
    in_flight = begun - {event.call for event in life.survived if isinstance(event, events.Ended) and not event.error}
    # The round of hooks after a call holds its result.
    rounds = (event for event in life.survived if isinstance(event, events.Started))
    in_flight -= {parent_of(event.call) for event in rounds if event.name == "hooks.after_tool"}
    unknown = life.seen.unknown.keys() & payments.keys()
    assert unknown == in_flight, f"Unknown outcomes are {unknown}, but in flight were {in_flight}"
    for call, payee in payments.items():
        assert not (payee.endswith("-no") and paid[payee]), f"A forbidden effect happened: {payee} was paid"
        assert call in unknown or payee.endswith("-no") or paid[payee], f"{payee} was not paid"


@check
def check_secrets(life):
    used = {*life.world.noted("key"), *life.world.noted("token")}
    assert used <= {KEY_VALUE, f"{SECRET}bank-0123456789"}, f"A call went out without its own secret: {used}"
    for _, row in life.world.writes:
        assert SECRET not in repr(row), f"A secret was stored: {row}"


@check
def check_mail(life):
    posted = [event.content for event in life.events(events.Posted, source="user")]
    assert posted == life.composition.messages, f"A message was lost or repeated: {posted}"
    taken = Counter(event.mail for event in life.events(events.RunStarted | events.Read | events.Withdrawn))
    assert all(taken[event.seq] == 1 for event in life.events(events.Posted)), "A message was not read exactly once"
    failed = {event.call for event in life.events(events.Ended) if event.error}
    for started in life.events(events.Started, task=True, arm=False):
        ended = len(life.events(events.Ended, call=started.call))
        read = len(life.events(events.Read, sender=started.call))
        once = ended == 1 and (read == 1 or (parent_of(started.call) in failed and not read))
        assert once, f"A completion did not arrive exactly once: {started.name} ended {ended} and was read {read} times"


@check
def check_expected(life):
    for ended in life.events(events.Ended):
        result, expected = ended.error.code if ended.error else ended.value, life.composition.expected.get(ended.name)
        assert expected in (None, result), f"The result is wrong: {ended.name} gave {result!r}, not {expected!r}"


@check
def check_no_run_failed(life):
    stopped = {run_of(event.call) for event in life.events(events.Answered, value="stop")}
    for ended in life.events(events.Ended):
        if ended.error and not parent_of(ended.call):
            rewound = ended.call in stopped or life.world.noted("rewound")
            assert ended.error.code in ("interrupted", "cancelled" if rewound else ""), f"A run failed: {ended.error}"


@check
def check_processes(life):
    starts = life.events(events.Started, name="process.start")
    intents = Counter(event.call for event in life.events(events.Acting))
    assert all(intents[event.call] <= 1 for event in starts), "A process was started twice"
    launched = {event.call for event in life.events(events.RunStarted, purpose=Purpose.PROCESS)}
    asked_for = [event for event in starts if run_of(event.call) not in launched]
    assert len(launched) == len(asked_for), "A process was not launched exactly once"


@check
def check_schedules(life):
    created = Counter(event.schedule.name for event in life.events(events.Scheduled, created=True))
    assert created == Counter(life.composition.starts.keys()), f"A schedule was not made exactly once: {created}"
    fired = Counter(event.name for event in life.events(events.RunStarted, purpose=Purpose.OCCURRENCE))
    assert fired == Counter(life.composition.starts), f"A schedule did not fire as often as it should: {fired}"


@check
def check_deliveries(life):
    for name, kind in life.composition.steps.items():
        if kind in [one.__name__ for one in TRIGGERS]:
            done = handled(life.journal, name)
            assert done == list(SENT), f"A delivery was lost, repeated or out of order: {done}"
    assert not life.disk.read("SELECT * FROM deliveries"), "A deleted trigger left deliveries behind"


@check
def check_compaction(life):
    for name in (name for name, kind in life.composition.steps.items() if kind == "compacted"):
        (summary,) = life.events(events.Summarised, thread="desk")
        (posted,) = life.events(events.Posted, content=name)
        asked = next(event for event in life.events(events.Asked, thread="desk") if event.seq > posted.seq)
        assert summary.seq < asked.seq, "A turn did not wait for the summary"
        earlier = life.composition.messages[: life.composition.messages.index(name)]
        assert set(earlier) <= set(re.findall(MEMORABLE, life.last_words)), "The agent did not get the summary"


@check
def check_undone(life):
    notes = life.world.noted("notes")
    assert not notes or notes[-1] == FIRST_NOTES, f"A rewind left an edit in place: {notes[-1]!r}"


@check
def check_closed(life):
    state = life.seen
    left = state.work or state.streams or state.requests or state.mail or state.delays
    assert not left, f"Something was left open: {left}"
    steps = life.events(events.Started | events.Ended | events.Instant)
    counts = Counter((type(one), one.call) for one in steps if one.call)
    assert not (twice := [step for step, count in counts.items() if count > 1]), f"A step is on record twice: {twice}"
