import json
from pathlib import Path

import pytest

from tests.support import authors
from tests.support.authors import code
from tests.support.repositories import commit, run_git

cli = authors.cli


def test_a_library_stays_as_it_was_until_it_is_added_again(cli):
    code("greet", "return 'one'", folder="library")
    manifest = {"name": "greetings", "extensions": {"ai.strawberry.berry": {"exports": ["greet"]}}}
    Path("library/plugin.json").write_text(json.dumps(manifest))
    code("main", "return await tools['hello.greet']({})", tools=["hello.greet"], folder="app")
    Path("app/main.test.yaml").write_text("- {name: greets, expect: {output: one}}")
    assert "Pinned hello" in cli("add", "library", "--path", "app", "--as", "hello").out
    code("greet", "return 'two'", folder="library")
    assert cli("test", "app").code == 0
    cli("add", "library", "--path", "app", "--as", "hello")
    assert cli("run", "main", "--path", "app").out == "two\n"


def test_a_folder_that_is_no_library_changes_nothing(cli):
    code("greet", "return 1", folder="library")
    result = cli("add", "library")
    assert (result.code, "plugin.json" in result.err) == (2, True)
    assert not Path("plugin.json").exists()


def test_a_tag_is_pinned_and_another_can_take_its_place(cli):
    library = Path("library").absolute()
    manifest = json.dumps({"name": "greetings", "extensions": {"ai.strawberry.berry": {"exports": ["greet"]}}})
    for word in ("v1", "v2", "latest"):
        source = code("greet", f"return '{word}'", folder=library).read_text()
        commit(library, word, {"plugin.json": manifest, "greet.md": source})
        run_git(library, "tag", word)
    code("main", "return await tools['greetings.greet']({})", tools=["greetings.greet"], folder="app")
    for tag in ("v1", "v2"):
        assert cli("add", f"{library.as_uri()}#{tag}", "--path", "app").code == 0
        assert cli("run", "main", "--path", "app").out == f"{tag}\n"
        assert f'library#{tag}"' in Path("app/plugin.json").read_text()
    for tag, words in (("v9", "v9 is a tag or a branch"), ("", "ends in #")):
        result = cli("add", f"{library.as_uri()}#{tag}", "--path", "app")
        assert (result.code, words in result.err) == (2, True)


@pytest.mark.parametrize(
    ("file", "fields", "words"),
    [
        ("", {}, "It has no plugin.json. Write one"),
        ("inner/plugin.json", {}, "its folder inner has one"),
        ("plugin.json", {}, "has no exports. Add"),
        ("plugin.json", {"exports": ["greet"]}, "exports at the top"),
        ("plugin.json", {"extensions": {"ai.strawberry.berry": {"agents": ["greet"]}}}, "lists agents"),
        ("plugin.json", {"extensions": {"ai.strawberry.berry": {"exports": []}}}, "are empty"),
    ],
)
def test_each_reason_why_a_folder_is_no_library_has_its_own_fix(cli, file, fields, words):
    code("greet", "return 1", folder="library/inner")
    if file:
        Path("library", file).write_text(json.dumps({"name": "greetings", **fields}))
    assert words in cli("add", "library").err
