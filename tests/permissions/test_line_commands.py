"""What piped text may and may not do, and the mode as an option."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.plain.lines import Lines
from tests.support.harness import PORTS, run_command

REFUSED = [
    *("/mode ask", "/mode accept-edits", "/mode next", "/trust yes", "/trust on", "/model test/other", "/agent chat"),
    *("/permissions allow *", "/permissions always *", "/permissions process.run"),
    *("/new", "/new chat", "/clear", "/sessions", "/open s", "/inbox", "/fork", "/edit 3", "/rewind 3", "/undo 3"),
    *("/job go", "/stop s", "/overview", "/delete yes", "/folder /", "/export AGENTS.md", "/export ../out.json"),
]


async def test_piped_text_allows_no_more_stays_in_its_session_and_names_no_file(berry, workspace):
    berry.routines(talk={"port": PORTS})
    berry.replies(talk=["One.", "Two."])
    await berry.chat("talk")
    await berry.say("agents")
    piped = Lines(berry.follower, lambda text: None)
    await piped.handle("/mode read-only", None)
    seq = berry.state.seq
    for line in REFUSED:
        with pytest.raises(Failure, match="Piped text"):
            await piped.handle(line, None)
    assert (berry.state.id, berry.state.seq) == (berry.session, seq)
    for line in ("/export", "/mode", "1"):
        await piped.handle(line, None)
    await berry.turn_end()
    assert (berry.state.settings.mode, '"1"' in berry.told("talk")[-1]) == ("read-only", True)
    assert [file.name for file in workspace.iterdir()] == [f"{berry.session}.md"]


@pytest.mark.parametrize(("mode", "written"), [("accept-edits", True), ("ask", False)])
def test_the_mode_option(workspace, tmp_path, mode, written):
    script = tmp_path / "replies.yaml"
    script.write_text("assistant: [{calls: [{name: files.write, input: {path: a, content: b}}]}, {text: Done.}]")
    done = run_command("run", "assistant", "go", "--mode", mode, "--replies", script, cwd=workspace)
    assert (done.stdout, (workspace / "a").exists()) == ("Done.\n", written)
