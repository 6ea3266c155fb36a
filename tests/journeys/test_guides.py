"""Each guide in `docs/guides`, followed word for word. `tests/support/guides.py` says how a page is read."""

from tests.support.guides import follow


def test_keep_an_agent_running(workspace):
    ran = follow("keep-an-agent-running.md", workspace)
    before, after = (output for command, output in ran if command == "berry inbox")
    assert before == after and after.count("on fire") == 1
