import json
from pathlib import Path

from tests.support import authors
from tests.support.authors import code

berry = authors.berry


def test_a_library_stays_as_it_was_until_it_is_added_again(berry):
    code("greet", "return 'one'", folder="library")
    manifest = {"name": "greetings", "extensions": {"ai.strawberry.berry": {"exports": ["greet"]}}}
    Path("library/plugin.json").write_text(json.dumps(manifest))
    code("main", "return await tools['hello.greet']({})", tools=["hello.greet"], folder="app")
    Path("app/main.test.yaml").write_text("- {name: greets, expect: {output: one}}")
    assert "Pinned hello" in berry("add", "library", "--path", "app", "--as", "hello").out
    code("greet", "return 'two'", folder="library")
    assert berry("test", "app").code == 0
    berry("add", "library", "--path", "app", "--as", "hello")
    assert berry("run", "main", "--path", "app").out == "two\n"


def test_a_folder_that_is_no_library_changes_nothing(berry):
    code("greet", "return 1", folder="library")
    result = berry("add", "library")
    assert (result.code, "plugin.json" in result.err) == (2, True)
    assert not Path("plugin.json").exists()
