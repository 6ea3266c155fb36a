import json
import shutil
import subprocess

import pytest

from berry_tui.base.failure import Failure
from berry_tui.language.libraries import add_library


@pytest.fixture
def library(make_folder):
    library = make_folder("library")
    library.manifest("kit", exports=["greet", "tone"])
    library.generator("greet", "next: inner", "[[secret]]")
    library.code("inner", body="export default () => 'first'")
    library.content("secret")
    library.content("tone", "Call them {{$.input.name}}. [[secret]]")
    return library


def add(folder, source, alias=None):
    return add_library(folder.sources, str(source), folder.path, alias)


def imports(folder):
    return json.loads((folder.path / "plugin.json").read_text())["extensions"]["ai.strawberry.berry"]["imports"]


def commit(library):
    git = ["git", "-C", library.path, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add", "--no-gpg-sign"]):
        subprocess.run([*git, *words], check=True)
    return library.path.as_uri()


def test_a_pin_holds_until_the_library_is_added_again(folder, library):
    folder.generator("desk", "tools: [kit.greet]")
    alias, revision = add(folder, library.path)
    assert imports(folder) == {alias: {"path": "../library", "revision": revision}}
    before = folder.build("desk")
    assert before.routines["kit.greet"].next.to == "kit.inner"
    library.code("inner", body="export default () => 'second'")
    assert folder.build("desk") is before
    assert add(folder, library.path)[1] != revision
    inner = folder.build("desk").routines["kit.inner"]
    assert "second" in inner.body[0]
    assert inner.scope == before.routines["kit.inner"].scope != before.routines["desk"].scope


def test_only_exports_resolve(folder, library):
    add(folder, library.path, "my.kit")
    folder.generator("pry", "tools: [my.kit.inner, inner]")
    assert "'my.kit.inner' is not an export" in folder.errors()[0]
    assert len(folder.errors()) == 2
    assert folder.routine("my.kit.greet").name == "greet"


def test_exported_content_keeps_its_selections_and_references(folder, library):
    add(folder, library.path)
    folder.generator("desk", body="{{kit.tone}}")
    desk = folder.routine("desk")
    [(address, id)] = desk.references.items()
    assert (desk.body[1].path, desk.body[2], id) == ("$.input.name", f". {address}", "kit.secret")


def test_a_library_among_the_folders_shares_only_its_exports(make_folder, library):
    folder = make_folder("mine", library)
    folder.generator("desk", "tools: [greet, inner]")
    [error] = folder.errors("desk")
    assert "no routine named 'inner'" in error


def test_the_rest_of_the_manifest_is_kept(folder, library):
    manifest = {"name": "mine", "author": {"name": "Zoë"}, "extensions": {"org.other": [1], "ai.strawberry.berry": {}}}
    file = folder.write("plugin.json", "\ufeff" + json.dumps(manifest))
    add(folder, library.path)
    manifest["extensions"]["ai.strawberry.berry"]["imports"] = imports(folder)
    assert file.read_text() == json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"


@pytest.mark.parametrize("lose", [lambda file: file.unlink(), lambda file: file.write_text("{}")])
def test_a_missing_revision_is_restored_only_by_adding(folder, library, lose):
    folder.generator("desk", "next: kit.greet")
    folder.generator("alone")
    add(folder, library.path)
    before = folder.build("desk")
    lose(next(folder.sources.libraries.iterdir()))
    [error] = folder.errors("desk")
    assert error.startswith("plugin.json:")
    assert f"berry add {library.path} --path {folder.path} --as kit" in error
    assert folder.build("alone").entry == "alone"
    add(folder, library.path)
    assert folder.build("desk") == before


def test_a_library_that_imports_a_library(folder, library, make_folder):
    middle = make_folder("middle")
    middle.manifest("middle", exports=["relay"])
    middle.generator("relay", "next: kit.greet")
    add(middle, library.path)
    shutil.rmtree(folder.sources.libraries)
    add(folder, middle.path)
    routines = folder.build("middle.relay").routines
    assert routines[routines["middle.relay"].next.to].scope == f"{folder.path.resolve()}#middle#kit"
    shutil.rmtree(folder.sources.libraries)
    library.content("secret", "Changed.")
    with pytest.raises(Failure, match="no longer gives"):
        add(folder, middle.path)


@pytest.mark.git
def test_git_gives_the_same_revision_as_the_folder(folder, library):
    url = commit(library)
    _, revision = add(folder, url)
    assert imports(folder) == {"kit": {"git": url, "revision": revision}}
    assert add(folder, library.path, "local")[1] == revision
    with pytest.raises(Failure, match="already stands for"):
        add(folder, library.path)


@pytest.mark.git
def test_a_repository_cannot_link_to_local_files(folder, library, make_folder):
    (library.path / "secret.md").unlink()
    (library.path / "secret.md").symlink_to(make_folder("private").content("secret"))
    with pytest.raises(Failure, match=r"file://.*/greet.md:7: there is no routine named 'secret'"):
        add(folder, commit(library))


@pytest.mark.parametrize("key", ["path", "git"])
@pytest.mark.parametrize("importer", [".", "inner"])
@pytest.mark.git
def test_a_repository_cannot_import_a_local_folder(folder, library, make_folder, key, importer):
    pin = {key: str(library.path), "revision": add(folder, library.path)[1]}
    repository = make_folder("repository")
    repository.generator("relay")
    repository.manifest("outer", exports=["relay"], imports={"inner": {"path": "inner", "revision": "0" * 64}})
    repository.generator("relay", under=importer)
    repository.manifest("importer", under=importer, exports=["relay"], imports={"kit": pin})
    shutil.rmtree(folder.sources.libraries)
    with pytest.raises(Failure, match=r"importer pins .* from a source that others have"):
        add(folder, commit(repository))
    assert not folder.sources.libraries.exists()


@pytest.mark.git
def test_refused_sources_change_nothing(folder, library, make_folder):
    broken = make_folder("broken")
    broken.manifest(exports=["absent"])
    for source, alias, message in [
        ("--version", None, "neither a folder nor a git URL"),
        (broken.path / "plugin.json", None, "is a file"),
        ((folder.path / "absent").as_uri(), None, "Cannot clone"),
        (folder.path, None, "cannot import itself"),
        (make_folder("empty").path, None, "not a library"),
        (broken.path, None, "plugin.json:7: there is no routine named 'absent'"),
        (library.path, "files", "cannot be a library's alias"),
    ]:
        with pytest.raises(Failure, match=message):
            add(folder, source, alias)
    assert not list(folder.path.iterdir())


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('{\n"name": "a"\n"version": "1"}', "3: Expecting"),
        ("", "1: Expecting"),
        ("[]", "1: the manifest must be a JSON object"),
        ("{}", "1: 'name' is missing"),
        ('{"name": "a", "name": "b"}', "1: the key 'name' is there twice"),
        ('{\n"name": "My Kit"}', "2: name cannot be 'My Kit'"),
        ('{"name": "a", "extensions": {"ai.strawberry.berry": {\n"export": []}}}', "2: unknown key"),
        ('{"name": "a", "extensions": {"ai.strawberry.berry": {"imports": {"b": {"revision": "../x"}}}}}', "1: ext"),
        pytest.param("[" * 100_000, "1: the nesting", id="deep"),
    ],
)
def test_a_broken_manifest_is_reported_and_never_overwritten(folder, library, text, error):
    folder.generator("desk")
    file = folder.write("plugin.json", text)
    [line] = folder.errors("desk")
    assert line.startswith(f"plugin.json:{error}")
    with pytest.raises(Failure):
        add(folder, library.path)
    assert file.read_text() == text


def test_an_unknown_field_is_a_warning(folder):
    folder.write("plugin.json", '{"name": "a", "exports": []}')
    assert "move it under" in folder.build().warnings[0]
