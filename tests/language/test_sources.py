import os
import shutil
import subprocess
import sys
import time

from berry_tui.language import trees


def test_names_come_from_frontmatter_and_other_files_are_passed_over(folder):
    folder.generator("team.desk", under="deep/er")
    folder.write("README.md", "# Notes\n\n---\n")
    folder.write("old.md", "Café".encode("latin-1"))
    for place in (".git/a.md", "node_modules/a.md", "skills/a/SKILL.md"):
        folder.write(place, "---\nbroken: [\n---\n")
    (folder.path / "deep/loop").symlink_to(folder.path)
    (folder.path / "self.md").symlink_to("self.md")
    os.mkfifo(folder.path / "pipe.md")
    [desk] = folder.build().routines.values()
    assert (desk.id, desk.file, folder.build().entry) == ("team.desk", "deep/er/desk.md", "")


def test_a_shared_name_names_both_files(folder):
    folder.generator("desk", under="a")
    folder.generator("desk", under="b")
    folder.generator("other.desk", under="c")
    error = "b/desk.md:2: 'desk' is also the name of a/desk.md; rename one"
    assert folder.errors() == folder.errors("desk") == [error]
    assert folder.routine("other.desk").file == "c/desk.md"


def test_a_misnamed_file_is_reported_as_that(folder):
    folder.generator("desk").rename(folder.path / "table.md")
    folder.generator("lead", "next: desk")
    assert folder.errors("desk") == folder.errors("lead") == folder.errors()
    assert folder.errors()[0].endswith("rename it to desk.md")


def test_a_broken_file_stops_only_those_who_reach_it(folder):
    folder.generator("fine")
    folder.generator("lead", "tools: [broken]")
    folder.write("broken.md", "---\nname: [\n---\n")
    assert list(folder.build("fine").routines) == ["fine"]
    assert folder.errors("lead") == folder.errors("broken")
    assert folder.errors("lead")[0].startswith("broken.md:")


def test_a_name_resolves_in_its_own_tree_first(make_folder):
    theirs = make_folder("theirs")
    mine = make_folder("mine", theirs)
    for folder in (mine, theirs):
        folder.generator("helper", body=folder.path.name)
    theirs.generator("boss", "next: helper")
    mine.generator("lead", "tools: [helper, boss]")
    routines = mine.build("lead").routines
    own, other = routines[routines["lead"].tools[0].routine], routines[routines["boss"].next.to]
    assert (own.body, other.body, mine.routine("helper").body) == (("mine",), ("theirs",), ("mine",))
    assert own.scope != other.scope


def test_a_subfolder_with_a_manifest_is_a_tree_of_its_own(folder):
    for name in ("one", "two"):
        folder.manifest(name, under=name, agents=[name])
        folder.generator(name, "next: helper", under=name)
        folder.generator("helper", body=name, under=name)
    assert [name for name, _ in folder.sources.agents()] == ["one", "two"]
    assert folder.build("two").routines["helper"].body == ("two",)
    assert len(folder.build().routines) == 4


def test_what_can_be_started(folder):
    folder.generator("desk")
    folder.code("count")
    folder.content("rules")
    assert folder.sources.agents() == [("count", "About count."), ("desk", "About desk.")]
    assert folder.errors("dsek", "usage") == [
        "There is no agent named 'dsek'. Did you mean 'desk'? You can start: count, desk."
    ]
    assert "is content" in folder.errors("rules", "usage")[0]
    folder.manifest(agents=["desk"])
    assert folder.sources.agents() == [("desk", "About desk.")]
    assert "not among the agents" in folder.errors("count", "usage")[0]


def test_an_entry_may_be_a_file(folder, make_folder):
    folder.manifest(agents=[])
    inside = folder.generator("desk", "next: helper", under="sub")
    folder.generator("helper")
    assert set(folder.build(str(inside)).routines) == {"desk", "helper"}
    other = make_folder("elsewhere")
    assert other.build(str(inside)) == folder.build(str(inside))
    assert folder.routine(str(other.code("count"))).scope == str(other.path.resolve())
    assert "no file" in folder.errors("absent/desk.md", "usage")[0]
    assert "not a routine" in folder.errors(str(other.write("README.md", "Hi")), "usage")[0]


def test_a_missing_folder_is_skipped_until_it_appears(make_folder):
    later = make_folder("later")
    later.generator("desk", body="Later.")
    first = make_folder("first", later)
    first.path.rmdir()
    assert first.routine("desk").body == ("Later.",)
    assert "not a folder" in first.errors(code="usage")[0]
    first.generator("desk", body="First.")
    assert first.routine("desk").body == ("First.",)


def test_the_revision_is_of_content_and_the_scope_is_of_place(folder, make_folder):
    folder.content("rules", "One.\nTwo.")
    folder.generator("desk", body="Read\n[[rules]].")
    copy = make_folder("copy")
    for file in folder.path.iterdir():
        copy.write(f"sub/{file.name}", "\ufeff\r\n" + file.read_text().replace("---", "--- \xa0").replace("\n", "\r\n"))
    before = folder.build("desk")
    assert copy.build("desk").revision == before.revision
    assert copy.routine("desk").scope != folder.routine("desk").scope
    folder.content("rules", "Three.")
    assert folder.build("desk").revision != before.revision
    assert folder.routine("desk").scope == before.routines["desk"].scope


def test_an_unchanged_source_gives_the_same_build_and_any_change_is_seen(folder):
    folder.generator("desk", "tools: [helper]")
    folder.generator("helper", body="0", under="sub")
    build = folder.build("desk")
    folder.generator("unrelated")
    assert folder.build("desk") is build
    for digit in "12345":
        folder.generator("helper", body=digit, under="sub")
        assert folder.build("desk").routines["helper"].body == (digit,)
    shutil.rmtree(folder.path / "sub")
    assert "no routine named 'helper'" in folder.errors("desk")[0]


def test_settled_files_are_read_once_and_only_if_reached(folder, monkeypatch):
    folder.generator("desk", "tools: [weather]")
    folder.generator("unrelated")
    folder.host_tools.add("weather")
    read, original, now = [], trees._read, time.time_ns()
    monkeypatch.setattr(time, "time_ns", lambda: now + 10**10)
    monkeypatch.setattr(trees, "_read", lambda path, known: read.append(path) or original(path, known))
    assert folder.build("desk") is folder.build("desk")
    assert read == [str(folder.path / "desk.md")]
    folder.host_tools.clear()
    assert "no routine named 'weather'" in folder.errors("desk")[0]
    folder.generator("desk", body="Changed, and longer than it was.")
    assert folder.routine("desk").body == ("Changed, and longer than it was.",)


def test_a_huge_folder_is_refused_by_name(folder, monkeypatch):
    monkeypatch.setattr(trees, "MAX_TREE_ENTRIES", 2)
    for name in "abc":
        folder.generator(name)
    folder.generator("far", under="sub")
    assert folder.build("a").entry == "a"
    assert folder.errors("far") == folder.errors()
    assert "holds more than 2 files" in folder.errors()[0]


def test_a_plain_agent_loads_no_heavy_library(folder):
    folder.generator("desk", "next: {to: desk, input: '$.input.items[-1]'}")
    folder.generator("other", "input: {type: string}")
    script = f"""
import sys, pathlib
from berry_tui.language import inputs, sources
path = pathlib.Path({str(folder.path)!r})
found = sources.Sources([path], libraries=path, checkers={{}}, host_tools=())
found.agents(), found.build("desk")
print([name for name in ("jsonschema", "jsonschema_rs", "jsonpath_rfc9535") if name in sys.modules])
found.build("other")
print("jsonschema" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]", "False"]
