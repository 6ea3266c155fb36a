import pytest

from tests.simulation.compositions import BRANCHES, LEAVES, interrupted
from tests.simulation.crashing import simulate


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(LEAVES)), ids=lambda value: getattr(value, "__name__", ""))
async def test_each_kind_of_step_survives_every_crash(seed, kind, tmp_path):
    assert await simulate(seed, tmp_path, kinds=[kind]) > 5


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(BRANCHES)), ids=lambda value: getattr(value, "__name__", ""))
async def test_compositions_survive_a_sample_of_crashes(seed, kind, tmp_path):
    assert await simulate(seed, tmp_path, kinds=[kind, LEAVES[0]], stride=4) > 5


@pytest.mark.parametrize("seed", [0, 1], ids=["code", "model"])
async def test_an_interrupted_turn_survives_every_crash(seed, tmp_path):
    assert await simulate(seed, tmp_path, kinds=[interrupted, LEAVES[0]]) > 5
