"""CLAUDE.md and its imports."""

from berry_tui.protocol.events import Noted
from tests.support.harness import calls
from tests.support.written import put


async def test_it_stands_in_for_agents_md_with_its_imports(berry, workspace, person):
    put(person, {".claude/CLAUDE.md": "MINE @~/notes/style.md", "notes/style.md": "STYLE"})
    main = "\ufeffROOT\r\nSee @docs/a.md, ask @someone or me@b.md, not `@code.md`.\r\n```\r\n@code.md\r\n```"
    files = {"CLAUDE.md": main, "docs/a.md": "FIRST @b.md", "docs/b.md": "SECOND @../CLAUDE.md", "code.md": "CODE"}
    put(workspace, files | {".claude/rules/x/tests.md": "RULE", "CLAUDE.local.md": "LOCAL"})
    text = (await berry.run("read"))["instructions"]
    places = [text.index(word) for word in ("MINE", "STYLE", "ROOT", "FIRST", "SECOND", "RULE", "LOCAL")]
    assert places == sorted(places) and text.count("ROOT") == 1 and "CODE" not in text and not berry.events(Noted)
    put(workspace, {"AGENTS.md": "AGENTS @code.md"})
    text = (await berry.run("read"))["instructions"]
    assert "\nAGENTS" in text and "ROOT" not in text and "CODE" not in text


async def test_a_clones_imports_stay_in_it_and_pass_the_guard(berry, home, workspace, person):
    put(person, {"diary.md": "PRIVATE", "rules/one.md": "PRIVATE"})
    names = ["~/diary.md", "../person/diary.md", f"{person}/diary.md", "link.md", ".env", "data/x.md", ".git/config"]
    put(workspace, dict.fromkeys(names[4:], "PRIVATE") | {"CLAUDE.md": " ".join(f"@{name}" for name in names)})
    (workspace / "link.md").symlink_to(person / "diary.md")
    (workspace / ".claude").symlink_to(person)
    put(home.settings, {"config.toml": '[permissions]\ndeny = ["files.read:data/"]'})
    assert "PRIVATE" not in (await berry.run("read"))["instructions"]
    told = "\n".join(event.text for event in berry.events(Noted))
    assert all(f"@{name} is left out" in told for name in names) and "one.md is a link to" in told


async def test_a_subfolders_is_told_when_the_agent_works_there(berry, workspace):
    put(workspace, {"api/CLAUDE.md": "NEAR @more.md", "api/more.md": "MORE", "api/x.py": "pass"})
    berry.replies(assistant=[calls(("files.read", {"path": "api/x.py"})), "Done."])
    await berry.chat("assistant")
    await berry.say("look")
    assert ["NEAR" in told and "MORE" in told for told in berry.told("assistant")] == [False, True]
