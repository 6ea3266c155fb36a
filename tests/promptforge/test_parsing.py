import pytest
from hypothesis import given
from hypothesis import strategies as st

from berry_tui.base.failure import Failure
from berry_tui.language.promptforge.outline import Outline
from berry_tui.language.sources import Sources
from berry_tui.scripts.checkers import CHECKERS
from tests.promptforge.writing import lua, main, text_of


def sources(folder, **options):
    return Sources([folder], libraries=folder, checkers=CHECKERS, host_tools=(), **options)


def build(folder, text, entry="p"):
    (folder / "any file.md").write_bytes(text.encode())
    built = sources(folder).build(entry)
    return built.routines[built.entry]


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("## A\n", 7, "no title"),
        ("# T\n# U\n", 8, "second title"),
        ("#\n", 7, "empty"),
        ("# T\n## A\n#### B\n", 9, "skips a level"),
        ("# T\n## A\n## B\n## A\n", 10, "on line 8 and on line 10"),
        ("# T\n## A\n```lua\nreturn 1\n", 9, "'## A', the Lua fence is not closed"),
        ("# T\n```lua prompt\n```\n", 8, "obsolete"),
        ("# T\n## A\n```lua shared\n```\n", 9, "under the title"),
        ("# T\n```lua shared\n```\n```lua shared\n```\n", 10, "on line 8 already"),
        ("# T\n```lua\nlocal\xa0x\n```\n", 9, "U+00A0"),
        ("# T\n## A\n- one\n-\n", 10, "empty item"),
        (
            "# T\n## A\n### B\n```lua\n\nif x then\nreturn\n```\n",
            13,
            "'### B', 'end' expected (to close 'if' at line 12)",
        ),
    ],
)
def test_a_faulty_body_is_reported_at_its_line(tmp_path, body, line, words):
    with pytest.raises(Failure) as caught:
        build(tmp_path, text_of(body))
    assert f"any file.md:{line}: " in caught.value.message
    assert words in caught.value.message


@pytest.mark.parametrize(
    ("frontmatter", "words"),
    [
        ({"promptforge": 1}, "version 1"),
        ({"promptforge": "0"}, "whole number"),
        ({"description": None}, "description"),
        ({"colour": "red"}, "colour"),
        ({"models": {"m": {"keywords": ["thrifty"]}}}, "thrifty"),
        ({"models": {"m": {"temperature": 1}}}, "temperature"),
        ({"models": {"m": {"min_context": 0}}}, "min_context"),
        ({"models": {"1st": {}}}, "1st"),
        ({"max_tool_iterations": 1001}, "1 to 1000"),
        ({"args": {"n": {"type": "integer", "default": True}}}, "not of type integer"),
        ({"capabilities": ["web"]}, "promptforge/web"),
        ({"tools": {"open": "a/b/c"}}, "reserved"),
        ({"tools": {"find": {"want": "a search"}}}, "fuzzy"),
        ({"capabilities": ["berry/tools"], "tools": {"x": "berry/tools/nowhere"}}, "no routine named 'nowhere'"),
    ],
)
def test_faulty_frontmatter_is_refused(tmp_path, frontmatter, words):
    with pytest.raises(Failure, match=words):
        build(tmp_path, text_of(main("return 1"), **frontmatter))


def test_a_prompt_without_its_version_is_told_so(tmp_path):
    with pytest.raises(Failure, match="add promptforge: 0"):
        build(tmp_path, text_of(main("return 1")).replace("promptforge: 0\n", ""))


def test_a_file_saved_on_windows_is_the_same_prompt(tmp_path):
    text = text_of(main("return 1", "## List\n- a\n2) b\n"))
    assert build(tmp_path, "\ufeff" + text.replace("\n", "\r\n")) == build(tmp_path, text)


def test_it_is_found_by_its_name_or_its_files(tmp_path):
    assert build(tmp_path, text_of("# T"), "any file").name == "p"


def test_commonmark_decides_what_is_a_heading_or_a_block():
    body = (
        "## Before\n```lua\nignored(\n```\n# The `Title`\n\nOld\n\n---\n\nUnder\n---\n"
        "````md\n# no\n```lua\n````\n```Lua\nx\n```\n ```lua\ny\n ```\n> # quoted\n\n<!--\n```lua\nz(\n```\n-->\n"
        "<tag>\nkept\n</tag>\n```lua\nreturn 1\n```\nleft over"
    )
    outline = Outline(body, 1)
    (section,) = outline.title.children
    assert (outline.faults, outline.title.name, section.name) == ([], "The Title", "Under")
    (block,) = section.blocks
    assert block.code == "return 1"
    assert block.prose == body[body.index("````md") : body.index("</tag>") + 6]


def test_a_changed_tool_map_builds_again(tmp_path):
    mapped = {}
    (tmp_path / "p.md").write_text(text_of("# T", capabilities=["acme/notes"], tools={"find": "acme/notes/find"}))
    folder = sources(tmp_path, tool_paths=lambda: dict(mapped))
    assert "acme/notes is missing" in folder.build("p").routines["p"].prompt.unmet[0]
    mapped["acme/notes/find"] = "mcp.notes.find"
    routine = folder.build("p").routines["p"]
    assert (routine.prompt.unmet, [use.name for use in routine.tools]) == ((), ["mcp.notes.find"])


WORDS = st.text("abc é{}\\", min_size=1, max_size=8).map(lambda text: f"w{text}w")
BLOCKS = st.lists(
    st.tuples(st.lists(WORDS, max_size=3), st.sampled_from(["", "x = 1", "s = [[\n# no\n---\n]]"])), max_size=3
)


@given(st.lists(st.tuples(st.integers(2, 6), BLOCKS), max_size=8))
def test_any_outline_is_read_as_it_was_written(sections):
    body, level, written = "# T\n", 1, []
    for number, (wanted, blocks) in enumerate(sections):
        level = min(wanted, level + 1)
        body += f"{'#' * level} S{number}\n"
        for prose, code in blocks:
            body += "\n".join(prose) + "\n"
            written.append((f"S{number}", level, body.count("\n") + 2, "\n".join(prose), code))
            body += lua(code)
    outline = Outline(body, 1)
    read = [(section.name, section.level, block.line, block.prose, block.code) for section, block in outline.blocks()]
    assert (outline.faults, sorted(read)) == ([], sorted(written))


PIECES = [
    "# T",
    "## A",
    "### B",
    "#",
    "```lua",
    "```lua shared",
    "```",
    "````",
    "---",
    "",
    "- x",
    "-",
    "<a>",
    "<!--",
    "> q",
]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=14))
def test_any_body_gives_a_title_or_faults_within_the_file(lines):
    outline = Outline("\n".join(lines), 1)
    assert outline.title or outline.faults
    assert all(1 <= line <= len(lines) for line, _ in outline.faults)
