from tests.faults.killing import kill_under_load


async def test_nothing_is_lost_or_doubled_when_each_kind_of_process_is_killed(tmp_path):
    kills, counts = await kill_under_load(tmp_path, 5, seed=1)
    assert kills == {"host": 2, "worker": 1, "client": 1, "terminal": 1}
    assert counts["completions"] >= counts["acknowledged"] > 0 and counts["occurrences"]
