"""`berry add`: stores a library's build and pins it. This is the only part of the layer that writes or fetches."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.text import one_line
from berry_tui.language.cloning import GIT_URL, clone, without_login
from berry_tui.language.frontmatter import NAME, is_reserved
from berry_tui.language.manifest import EXTENSION, Manifest
from berry_tui.language.notes import build_failure
from berry_tui.language.pinned import library_file, source_of, stored_library
from berry_tui.language.sources import Sources

_PLUGIN_SCHEMA = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"


def add_library(sources: Sources, source: str, folder: Path, alias: str | None) -> tuple[str, str]:
    """Pin the library at a path or git URL in the manifest of `folder`, and return its alias and revision."""
    manifest = Manifest(folder)
    if manifest.errors:
        raise build_failure(manifest.errors)
    if GIT_URL.match(source):
        pin = {"git": without_login(source)}
    else:
        source = str(Path(source).expanduser().resolve())
        pin = {"path": os.path.relpath(source, folder.resolve())}
    if pin.get("path") == ".":
        raise Failure("usage", f"{folder} cannot import itself. Name the folder that uses the library with --path.")
    name, revision = _store(sources, source, ())
    chosen = alias or name
    if not re.fullmatch(NAME["pattern"], chosen) or is_reserved(f"{chosen}."):
        raise Failure("usage", f"'{one_line(chosen)}' cannot be a library's alias. Choose another with --as.")
    if not alias and chosen in manifest.imports:
        earlier = source_of(manifest.imports[chosen], folder)
        if _without_tag(earlier) != _without_tag(source_of(pin, folder)):
            raise Failure(
                "usage", f"'{chosen}' already stands for {earlier}. Pass --as {chosen} to replace it, or another alias."
            )
    own_name = re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower())[:64].strip("-") or "agents"
    written = manifest.written or {"$schema": _PLUGIN_SCHEMA, "name": own_name}
    imports = written.setdefault("extensions", {}).setdefault(EXTENSION, {}).setdefault("imports", {})
    if imports.get(chosen) != (pin := {**pin, "revision": revision}):
        imports[chosen] = pin
        text = json.dumps(written, indent=2, ensure_ascii=False) + "\n"
        _write(manifest.path.resolve(), text.encode(errors="backslashreplace"))
    return chosen, revision


def _store(
    sources: Sources, source: str, importers: tuple[str, ...], repository: Path | None = None
) -> tuple[str, str]:
    """`repository` is the repository that `source` is a folder of, if any."""
    with _fetched(source) as folder:
        repository = folder if GIT_URL.match(source) else repository
        manifest = Manifest(folder)
        for alias, pin in manifest.imports.items():
            if manifest.errors or stored_library(sources.libraries, pin["revision"]):
                continue
            inner, chain = source_of(pin, folder), (*importers, source)
            # A repository has no say over which of this machine's folders are read.
            outside = repository and not GIT_URL.match(inner) and not Path(inner).resolve().is_relative_to(repository)
            if outside or inner in chain or _store(sources, inner, chain, repository)[1] != pin["revision"]:
                raise Failure(
                    "library",
                    f"{manifest.name} pins revision {pin['revision'][:12]} of '{one_line(alias)}', which its source "
                    f"no longer gives. Its author must run `berry add` for it again, from a source that others have.",
                )
        try:
            library = sources.build_library(folder)
        except Failure as failure:
            place = f"{without_login(source)}/" if GIT_URL.match(source) else f"{folder}/"
            raise Failure(failure.code, failure.message.replace(f"{folder}/", place)) from failure
    _write(library_file(sources.libraries, library.revision), msgspec.json.encode(library))
    return manifest.name, library.revision


@contextmanager
def _fetched(source: str) -> Iterator[Path]:
    if not GIT_URL.match(source):
        if Path(source).is_file():
            raise Failure("usage", f"{one_line(source)} is a file. Give the folder that has the plugin.json.")
        if not Path(source).is_dir():
            raise Failure("usage", f"{one_line(source)} is neither a folder nor a git URL. Check its spelling.")
        yield Path(source)
        return
    with TemporaryDirectory(prefix="berry-add-") as scratch:
        folder = Path(scratch).resolve() / "library"
        clone(source, folder)
        yield folder


def _without_tag(source: str) -> str:
    return source.partition("#")[0] if GIT_URL.match(source) else source


def _write(path: Path, data: bytes) -> None:
    try:
        replace_file(path, data)
    except OSError as error:
        raise Failure("library", f"Cannot write {path}: {error.strerror}. Fix that, and add it again.") from error
