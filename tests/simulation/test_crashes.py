import pytest

from tests.simulation.branches import BRANCHES
from tests.simulation.changes import CHANGES, allowance, broken, forbidden, outage, recurring
from tests.simulation.compositions import Composition
from tests.simulation.crashing import simulate
from tests.simulation.hooks import hooked, hooked_turns
from tests.simulation.leaves import LEAVES, answer, corrected, effect, mcp, request, state
from tests.simulation.neighbour import messaged
from tests.simulation.senders import TRIGGERS
from tests.simulation.turns import compacted, forked, interrupted, rewound


@pytest.mark.parametrize("kind", LEAVES + CHANGES)
async def test_each_kind_of_step_survives_every_crash(kind):
    stride = {recurring: 7, mcp: 2}.get(kind, 1)
    assert await simulate(Composition((LEAVES + CHANGES).index(kind), [kind]), stride=stride) > 5


@pytest.mark.parametrize("kind", TRIGGERS)
async def test_each_delivery_is_handled_once_through_every_crash(kind):
    assert await simulate(Composition(TRIGGERS.index(kind), [kind])) > 5


@pytest.mark.parametrize("kind", BRANCHES)
async def test_compositions_survive_a_sample_of_crashes(kind):
    assert await simulate(Composition(BRANCHES.index(kind), [kind, answer]), stride=7) > 5


@pytest.mark.parametrize(
    ("seed", "kinds"),
    [
        (0, [interrupted, answer]),
        (1, [interrupted, answer]),
        (1, [answer, compacted]),
        (0, [state, forked]),
        (1, [rewound, answer]),
    ],
)
async def test_a_whole_turn_survives_every_crash(seed, kinds):
    assert await simulate(Composition(seed, kinds)) > 5


@pytest.mark.parametrize(("kinds", "stride"), [([effect, request], 1), ([outage, forbidden, broken, allowance], 4)])
async def test_a_run_is_resumed_after_a_crash(kinds, stride):
    assert await simulate(Composition(0, kinds, chat=False), stride=stride) > 5


@pytest.mark.parametrize(("kind", "limits"), [(corrected, {"calls": 1}), (state, {"steps": 3})])
async def test_a_question_at_a_limit_survives_every_crash(kind, limits):
    assert await simulate(Composition(0, [kind], limits, hosted=False)) > 5


async def test_messages_to_another_resident_survive_every_crash():
    assert await simulate(Composition(1, [messaged])) > 5


@pytest.mark.parametrize(("kinds", "stride"), [([hooked], 1), ([hooked_turns, answer], 2)])
async def test_hooks_survive_every_crash(kinds, stride):
    assert await simulate(Composition(1, kinds), stride=stride) > 5
