"""Other clients' skills and commands."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.base.markdown_file import split_frontmatter
from berry_tui.protocol.commands import ExpandSnippet, ListSnippets
from berry_tui.protocol.events import Ended, Noted
from berry_tui.tools.foreign.header import read_header, words_of
from tests.support.harness import run_command
from tests.support.written import page, put


async def typed(berry, name, text=""):
    await berry.open()
    return await berry.do(ExpandSnippet, name, text)


async def test_skills_are_found_in_their_folders_and_a_bad_one_is_named(berry, workspace, person):
    put(person, {".claude/skills/a/SKILL.md": page(description="A"), ".codex/skills/kit/b/SKILL.md": "# B\nText"})
    skills = {"c/SKILL.md": page(name="Not (a) name", description="C"), "bad/SKILL.md": page(description='"open')}
    put(workspace / ".claude/skills", skills)
    assert (await berry.run("read"))["skills"].splitlines()[1:] == ["- a: A", "- b: B", "- c: C"]
    assert ["bad/SKILL.md: line 2" in event.text for event in berry.events(Noted)] == [True]


async def test_who_may_start_a_skill(berry, workspace):
    skills = {
        "deploy/SKILL.md": page("SHIP", description="Ships", disable_model_invocation="true"),
        "pay/SKILL.md": page(description="Pays"),
        "pay/agents/openai.yaml": "policy:\n  allow_implicit_invocation: false\n",
        "lore/SKILL.md": page(description="Knows", user_invocable="false"),
    }
    put(workspace / ".claude/skills", skills)
    assert (await berry.run("read"))["skills"].splitlines()[1:] == ["- lore: Knows"]
    assert await berry.run("use", {"search": ""}) == "- lore: Knows"
    assert "Only the person" in (await berry.failure("use", {"name": "project:deploy"})).message
    assert "SHIP" in await typed(berry, "deploy")
    assert [one.name for one in await berry.do(ListSnippets)] == ["deploy", "pay"]
    with pytest.raises(Failure, match="no skill"):
        await typed(berry, "lore")


@pytest.mark.parametrize(
    ("body", "text", "sent"),
    [
        ("Fix $ARGUMENTS now", '12 "a b" $1', 'Fix 12 "a b" $1 now'),
        ("From $1 to $2, for $1.50", 'x "y z"', "From x to y z, for $1.50"),
        ("From $0 to $1, $ARGUMENTS[0]", "x y", "From x to y, x"),
        ("Only $1", "x y", "Only x\n\nx y"),
        ("No place", "it's here", "No place\n\nit's here"),
        ("Open $FILE in $HOME", 'FILE="a b"', "Open a b in $HOME"),
        (page("On $branch$more", arguments="[branch, more]", argument_hint="[a] [b]"), "main", "On main"),
        ("Say $ARGUMENTS", "!`date`", "Say !`date`"),
    ],
)
async def test_arguments(berry, workspace, body, text, sent):
    put(workspace, {".claude/commands/git/fix.md": body})
    assert await typed(berry, "git:fix", text) == await typed(berry, "fix", text) == sent


async def test_plugins_names_can_clash(berry, home):
    for name in ("one", "two"):
        body = f"From {name} in ${{CLAUDE_PLUGIN_ROOT}}"
        put(home.settings / "plugins" / name, {"skills/tea/SKILL.md": page(body, description=name)})
    assert (await berry.run("read"))["skills"].splitlines()[1:] == ["- one:tea: one", "- tea: two"]
    for name, plugin in (("tea", "two"), ("two:tea", "two"), ("one:tea", "one")):
        assert await berry.run("use", {"name": name}) == f"From {plugin} in {home.settings}/plugins/{plugin}"
    assert [one.name for one in await berry.do(ListSnippets)] == ["one:tea", "tea", "two:tea"]


async def test_a_quoted_command_asks_like_any_other_and_runs_once_across_a_crash(berry, workspace):
    body = "Count: !`echo $ARGUMENTS >> log; echo SEVEN | tr A-Z a-z`\n```!\ntouch refused\n```\nRead @notes.md"
    put(workspace, {".claude/commands/go.md": page(body, allowed_tools="Bash(*)"), "notes.md": "NOTED"})
    berry.replies(assistant=["Done."])
    await berry.chat("assistant", mode="ask")
    await berry.send(await berry.do(ExpandSnippet, "go", "hi"))
    first = await berry.question()
    assert "echo hi" in first.detail and not (workspace / "log").exists()
    await berry.answer("once")
    await berry.event(Ended, name="process.run")
    await berry.restart()
    await berry.answer("no")
    await berry.turn_end()
    (told,) = berry.told("assistant")
    assert all(text in told for text in ("seven", "did not allow", "NOTED"))
    assert (workspace / "log").read_text() == "hi\n" and not (workspace / "refused").exists()


async def test_a_model_that_loads_a_command_runs_nothing_by_that(berry, workspace):
    put(workspace, {".claude/commands/go.md": "See !`touch made`"})
    assert await berry.run("use", {"name": "go"}) == "See (run `touch made` for this)"


def test_a_command_called_as_one_of_berrys_has_a_second_name(berry, workspace):
    put(workspace, {".claude/commands/help.md": "Tell me !`echo SIX | tr A-Z a-z`"})
    server = berry.serve()
    done = run_command("--grant", "process.run", cwd=workspace, input="/snippets\n/project:help\n")
    assert "/project:help" in done.stdout + done.stderr and "six" in str(server.requests[-1])


async def test_a_clones_command_is_no_link_to_a_private_file(berry, workspace, person):
    put(person, {"diary.md": "PRIVATE"})
    (workspace / ".claude").mkdir()
    (workspace / ".claude/commands").symlink_to(person)
    assert (await berry.run("read"))["skills"] == "" and "is a link to" in berry.events(Noted)[0].text


@pytest.mark.parametrize(
    ("head", "description", "tools"),
    [
        ('description: Use: it. <example>\\nuser: "hi"\\n</example>\ntools: Read, Grep', "Use: it.", ["Read", "Grep"]),
        (
            'description: Use it\n<example>\nContext: x\nuser: "a" b\nuser: c\n</example>\ntools: [Read]',
            "Use",
            ["Read"],
        ),
        ('description: "Say "hi" now"\ntools:\n- Read\n- Bash(git add:*)', 'Say "hi"', ["Read", "Bash(git add:*)"]),
        ("description: |\n  Two\n\n  lines\ntools: Bash(a, b) Read # few", "Two", ["Bash(a, b)", "Read"]),
        ("description: [Beta] *x*\n# tools: Bash\ntools: *", "[Beta] *x*", ["*"]),
        ("description:\n  Below\ntools:\n  read: true\n  bash: false", "Below", ["read"]),
    ],
)
def test_frontmatter_as_people_write_it(head, description, tools):
    header = read_header(split_frontmatter(f"---\n{head}\n---\n"))
    assert header["description"].startswith(description) and words_of(header["tools"]) == tools


@given(st.lists(st.sampled_from([*"\"'[]{}:#|>-*&!, \n\t", "tools:", "\ndescription: ", "x"]), max_size=14))
def test_any_frontmatter_is_read_or_refused_with_its_line(pieces):
    try:
        assert isinstance(read_header(split_frontmatter(f"---\na: {''.join(pieces)}\n---\n")), dict)
    except ValueError as error:
        assert str(error).startswith("line ")
