"""What must hold of a composition once it has ended, however often it crashed. `survived` is what a crash left."""

from collections import Counter

from berry_tui.models.retry import MAX_ATTEMPTS
from berry_tui.protocol import events
from berry_tui.protocol.state import SessionState
from berry_tui.store.history import History


def result_of(berry, composition):
    """The agent's last words, how each step ended, and whom it set out to pay."""
    ends = (event for event in berry.events(events.Ended) if event.name in composition.steps)
    steps = [f"{event.name}: {event.error.code if event.error else event.value}" for event in ends]
    payments = [f"pay {event.input}" for event in berry.events(events.Started, name="web.pay")]
    return Counter([f"desk: {berry.said[-1:]}", *steps, *payments])


def check_result(result, uncrashed):
    assert result == uncrashed, f"The result differs: {list(result - uncrashed)}, not {list(uncrashed - result)}"


def check_no_run_failed(berry):
    errors = [event.error for event in berry.events(events.Ended) if not events.parent_of(event.call) and event.error]
    assert all(error.code == "interrupted" for error in errors), f"A run failed: {errors}"


def check_accepted(survived, world):
    lost = set(world.noted("sent")) - {event.content for event in survived if isinstance(event, events.Posted)}
    assert not lost, f"An accepted message was lost: {lost}"


def check_mail(berry, composition):
    posted = [event.content for event in berry.events(events.Posted, source="user")]
    assert posted == composition.messages, f"A message was lost or repeated: {posted}"
    taken = Counter(event.mail for event in berry.events(events.RunStarted | events.Read))
    assert all(taken[event.seq] == 1 for event in berry.events(events.Posted)), "A message was not read exactly once"
    failed = {event.call for event in berry.events(events.Ended) if event.error}
    for started in berry.events(events.Started, task=True, arm=False):
        ended = len(berry.events(events.Ended, call=started.call))
        read = len(berry.events(events.Read, sender=started.call))
        may_be_unread = events.parent_of(started.call) in failed
        once = ended == 1 and (read == 1 or (may_be_unread and not read))
        assert once, f"A completion did not arrive exactly once: {started.name} ended {ended} and was read {read} times"


def check_requests(berry, survived, sent):
    recorded = Counter(event.opaque for event in survived if isinstance(event, events.Replied))
    for fingerprint, count in Counter(sent).items():
        most = MAX_ATTEMPTS if fingerprint.startswith("overloaded") else 1
        assert recorded[fingerprint] + count <= most, f"A recorded request was sent again: {fingerprint}"
    announced = sum(isinstance(event, events.Asked) for event in berry.journal[len(survived) :])
    assert len(sent) == announced, f"{len(sent)} requests were sent, and {announced} are on record"
    first = {}
    for asked in berry.events(events.Asked):
        settings = asked.model, asked.instructions, asked.tools, asked.effort
        assert first.setdefault(asked.call, settings) == settings, f"{asked.name} was asked again with other settings"


def check_effects(berry, survived, world):
    paid, unknown = Counter(world.noted("paid")), set(berry.state.unknown)
    assert max(paid.values(), default=0) <= 1, f"An effect happened twice: {paid}"
    payments = {started.call: started.input for started in berry.events(events.Started, name="web.pay")}
    begun = {event.call for event in survived if isinstance(event, events.Acting) and event.call in payments}
    in_flight = begun - {event.call for event in survived if isinstance(event, events.Ended) and not event.error}
    assert unknown == in_flight, f"Unknown outcomes are {unknown}, but in flight were {in_flight}"
    for call, payee in payments.items():
        assert call in unknown or paid[payee] == (not payee.endswith("-no")), f"{payee} was paid {paid[payee]} times"


def check_processes(berry):
    intents = Counter(event.call for event in berry.events(events.Acting))
    assert max(intents.values(), default=0) <= 1, "A process was started twice"
    launched = {event.call for event in berry.events(events.RunStarted, source="process", mode="side")}
    starts = berry.events(events.Started, name="process.start")
    asked_for = [event for event in starts if events.run_of(event.call) not in launched]
    assert len(launched) == len(asked_for), "A process was not launched exactly once"


def check_schedules(berry):
    created = [event.schedule.id for event in berry.events(events.Scheduled, created=True)]
    asked_for = berry.events(events.Started, name="runtime.schedule.create")
    assert len(created) == len(asked_for), "A schedule was not made exactly once"
    fired = [event.schedule for event in berry.events(events.RunStarted, source="timer")]
    assert sorted(fired) == sorted(created), "A schedule did not fire exactly once"


async def check_journal(berry):
    fresh, history = SessionState(berry.session), History(berry.host.services.database, berry.session)
    async for event in history.since(1):
        fresh.apply(event)
    assert fresh == berry.state == await history.state(), "The state is not the fold of the journal"
    assert not (fresh.work or fresh.streams or fresh.requests or fresh.mail), "Something was left open"
    steps = berry.events(events.Started | events.Ended | events.Read | events.Emitted | events.Replied)
    twice = [step for step, count in Counter((type(one), one.call) for one in steps).items() if count > 1]
    assert not twice, f"A step is on record twice: {twice}"
