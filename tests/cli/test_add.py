import json
from pathlib import Path

from tests.support import authors
from tests.support.authors import code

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
