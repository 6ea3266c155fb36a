"""The /commands of line mode for modes, grants, trust, summaries and snippets."""

import pytest

from berry_tui.base.failure import Failure
from berry_tui.plain.lines import Lines
from berry_tui.protocol.events import Summarised
from tests.support.harness import PORTS, run_command


async def test_typed_commands(berry, workspace):
    skill = workspace / ".agents/skills/tea/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: tea\ndescription: Brew tea\n---\nBoil water.")
    (workspace / ".berry").mkdir()
    (workspace / ".berry/config.toml").write_text('[permissions]\nallow = ["web.*"]')
    berry.routines(talk={"port": PORTS})
    berry.replies(talk=["One.", "Two.", "In short."])
    await berry.chat("talk")
    await berry.settle()
    said = []
    lines = Lines(berry.follower, said.append, typed=True)
    for line in ("/mode accept-edits", "/mode", "/trust", "/trust yes", "/permissions always process.run:npm test"):
        await lines.handle(line, None)
    for line in ("/permissions revoke process.run:npm test", "/snippets", "/tea green, please", "/tmp is full"):
        await lines.handle(line, None)
        await berry.turn_end()
    await lines.handle("/compact", None)
    await berry.event(Summarised)
    assert said == [
        *["· The mode is accept-edits."] * 2,
        "With /trust yes, this folder may:\n  Allow web.* without asking",
        "· This folder is trusted.",
        "process.run:npm test  always allowed for this agent here\nweb.*  allowed by config.toml",
        "web.*  allowed by config.toml",
        "/tea  Brew tea",
    ]
    assert "Boil water.\\n\\ngreen, please" in berry.told("talk")[0] and "/tmp is full" in berry.told("talk")[1]

    for line in ("/mode ask", "/trust yes", "/permissions allow *"):
        with pytest.raises(Failure, match="Piped text cannot widen"):
            await Lines(berry.follower, said.append).handle(line, None)


@pytest.mark.parametrize(("mode", "written"), [("accept-edits", True), ("ask", False)])
def test_the_mode_option(workspace, tmp_path, mode, written):
    script = tmp_path / "replies.yaml"
    script.write_text("assistant: [{calls: [{name: files.write, input: {path: a, content: b}}]}, {text: Done.}]")
    done = run_command("run", "assistant", "go", "--mode", mode, "--replies", script, cwd=workspace)
    assert (done.stdout, (workspace / "a").exists()) == ("Done.\n", written)
