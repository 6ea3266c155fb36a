import pytest

from tests.soak import soaking
from tests.soak.soaking import Sample, not_flat, soak

STEADY = Sample(minute=0, host_mib=60, children_mib=20, descriptors=17, threads=4, children=1, log_mib=4)


async def test_a_short_soak_does_its_work_and_samples_the_host(tmp_path, monkeypatch):
    monkeypatch.setattr(soaking, "MESSAGE_SECONDS", 0.2)
    monkeypatch.setattr(soaking, "SCHEDULE_SECONDS", 1)
    samples, _, counts = await soak(tmp_path, minutes=2 / 60)
    assert counts["completions"] == len(samples) and counts["occurrences"]
    assert all(samples[-1])


@pytest.mark.parametrize("name", Sample._fields[1:])
def test_slow_growth_is_found_and_a_passing_peak_is_not(name):
    hour = [STEADY._replace(**{name: getattr(STEADY, name) + 20 * number / 1200}) for number in range(1200)]
    (finding,) = not_flat(hour)
    assert finding.startswith(name)
    assert not not_flat([*[STEADY] * 1199, STEADY._replace(**{name: getattr(STEADY, name) * 2})])
