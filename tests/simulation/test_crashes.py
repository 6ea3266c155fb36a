import pytest

from tests.simulation.branches import BRANCHES
from tests.simulation.compositions import Composition
from tests.simulation.crashing import simulate
from tests.simulation.leaves import LEAVES, answer, corrected, effect, interrupted, request, state


@pytest.mark.parametrize("kind", LEAVES)
async def test_each_kind_of_step_survives_every_crash(kind, tmp_path):
    assert await simulate(Composition(LEAVES.index(kind), [kind]), tmp_path) > 5


@pytest.mark.parametrize("kind", BRANCHES)
async def test_compositions_survive_a_sample_of_crashes(kind, tmp_path):
    assert await simulate(Composition(BRANCHES.index(kind), [kind, answer]), tmp_path, stride=5) > 5


@pytest.mark.parametrize("seed", [0, 1], ids=["code", "model"])
async def test_an_interrupted_turn_survives_every_crash(seed, tmp_path):
    assert await simulate(Composition(seed, [interrupted, answer]), tmp_path) > 5


async def test_a_run_is_resumed_after_every_crash(tmp_path):
    assert await simulate(Composition(0, [effect, request], chat=False), tmp_path) > 5


@pytest.mark.parametrize(("kind", "limits"), [(corrected, {"calls": 1}), (state, {"steps": 3})])
async def test_a_question_at_a_limit_survives_every_crash(kind, limits, tmp_path):
    assert await simulate(Composition(0, [kind], limits), tmp_path) > 5
