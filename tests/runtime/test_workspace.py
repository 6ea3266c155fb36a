"""AGENTS.md and skills, as they reach an agent through the language."""

import pytest

from berry_tui.protocol.events import Ended, Noted
from tests.support.harness import PORTS, calls, js

BODY = "In {{$.workspace.folder}}.\n{{$.workspace.skills}}\n{{$.workspace.instructions}}"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)


def skill(folder, name, description="Does it.", body="Steps."):
    put(folder / name / "SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n{body}\n")


@pytest.fixture(autouse=True)
def agents(berry, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "person"))
    berry.routines(
        talk={"port": PORTS, "tools": ["runtime.workspace.read", "runtime.user.request"], "body": BODY},
        read=js("return await tools['runtime.workspace.read']({})", "runtime.workspace.read"),
        use=js("return await tools['runtime.skills.load'](input)", "runtime.skills.load"),
    )


async def test_instructions_come_from_the_person_then_the_root_down_to_the_workspace(berry, home, workspace, tmp_path):
    (workspace / ".git").mkdir()
    inner = workspace / "a" / "b"
    for folder, text in ((tmp_path, "ABOVE"), (home.settings, "OWN"), (workspace, "\ufeffROOT\r\n{{x}}\r\n")):
        put(folder / "AGENTS.md", text)
    put(inner / "RULES.md", "NEAR")
    (inner / "AGENTS.md").symlink_to("RULES.md")
    text = (await berry.run("read", folder=str(inner)))["instructions"]
    assert text.index("\nOWN") < text.index("\nROOT\n{{x}}\n") < text.index("\nNEAR") and "ABOVE" not in text


async def test_a_link_to_a_private_file_is_not_followed(berry, workspace, tmp_path):
    put(tmp_path / "diary.md", "private")
    (workspace / "AGENTS.md").symlink_to(tmp_path / "diary.md")
    assert (await berry.run("read"))["instructions"] == ""
    assert "is a link to" in berry.events(Noted)[0].text


async def test_a_changed_file_is_told_in_the_next_run_and_the_instructions_stay(berry, workspace):
    put(workspace / "AGENTS.md", "Use tabs.")
    berry.replies(talk=["One.", calls(("runtime.user.request", {"prompt": "Sure?"})), "Two.", "Three."])
    await berry.chat("talk")
    await berry.say("hi")
    await berry.send("again")
    await berry.question()
    put(workspace / "AGENTS.md", "Use spaces.")
    await berry.restart()
    await berry.answer("yes")
    await berry.turn_end()
    await berry.say("and again")
    same = [line["instructions"] for line in berry.trace("model")]
    assert same == [same[0]] * 4 and "Use tabs." in same[0]
    assert ["Use spaces." in told for told in berry.told("talk")] == [False, False, False, True]


async def test_a_selection_needs_its_reader(berry):
    berry.routines(bare={"body": BODY})
    assert "needs runtime.workspace.read" in (await berry.failure("bare")).message


async def test_skills_are_found_everywhere_and_the_nearest_wins(berry, home, workspace, tmp_path):
    places = [home.settings / "plugins/kit/skills", tmp_path / "person/.agents/skills", home.settings / "skills"]
    for number, place in enumerate([*places, workspace / ".agents/skills"]):
        skill(place, f"s{number}", body="NOT LISTED")
        skill(place, "shared", f"From {number}.")
    listed = (await berry.run("read"))["skills"].splitlines()[1:]
    assert listed == ["- kit:shared: From 0.", *(f"- s{n}: Does it." for n in range(4)), "- shared: From 3."]


async def test_skills_as_people_write_them_and_a_bad_one_beside(berry, workspace):
    skills = workspace / ".agents/skills"
    put(skills / "tea/SKILL.md", "\ufeff---\r\nname: tea # its id\r\ndescription: Brew tea\r\n---\r\nBoil water.\r\n")
    skill(skills, "notes", "Use for: lists, memos #1\n  and more: this")
    skill(skills, "folded", ">\n  Two\n  lines\nmetadata:\n  a: b")
    put(skills / "nameless/SKILL.md", "\n--- \ndescription: 'It''s quoted'\n---\n")
    skill(skills, "open", '"never closed')
    put(skills / "bare/SKILL.md", "No frontmatter.")
    put(skills / "binary/SKILL.md", b"\x89PNG\x00")
    berry.replies(talk=["One.", "Two."])
    await berry.chat("talk")
    await berry.say("hi")
    await berry.say("again")
    assert berry.trace("model")[1]["instructions"].strip().splitlines()[2:] == [
        "- folded: Two lines",
        "- nameless: It's quoted",
        "- notes: Use for: lists, memos #1 and more: this",
        "- tea: Brew tea",
    ]
    bare, binary, unclosed = (event.text for event in berry.events(Noted))
    assert "bare/SKILL.md: line 1" in bare and "not UTF-8" in binary and "open/SKILL.md: line " in unclosed
    assert await berry.run("use", {"name": "tea"}) == "Boil water."


async def test_a_skills_own_files_can_be_read_and_no_others(berry, home):
    skills = home.settings / "skills"
    skill(skills, "tea")
    put(skills / "tea/references/kinds.md", "Oolong.")
    put(skills / "tea/.env", "private")
    put(skills / "other.md", "private")
    (skills / "tea/link.md").symlink_to("../other.md")
    assert "- references/kinds.md" in await berry.run("use", {"name": "tea"})
    assert await berry.run("use", {"name": "tea", "file": "references/kinds.md"}) == "Oolong."
    for file in ("../other.md", str(skills / "other.md"), "link.md", ".env", "references", "gone"):
        assert "has no file" in (await berry.failure("use", {"name": "tea", "file": file})).message
    assert "Did you mean tea?" in (await berry.failure("use", {"name": "teas"})).message


async def test_the_assistant_follows_them(berry, workspace):
    put(workspace / "AGENTS.md", "Use tabs.")
    skill(workspace / ".agents/skills", "tea", "Brew tea", "Boil water.")
    berry.replies(assistant=[calls(("runtime.skills.load", {"name": "tea"})), "Done."])
    await berry.chat("assistant")
    await berry.say("tea")
    assert all(text in berry.trace("model")[0]["instructions"] for text in ("Use tabs.", "- tea: Brew tea"))
    assert berry.events(Ended, name="runtime.skills.load")[0].value == "Boil water."
