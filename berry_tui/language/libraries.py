"""`berry add`: stores a library's build and pins it. This is the only part of the layer that writes or fetches."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.files import replace_file
from berry_tui.base.text import one_line
from berry_tui.language.frontmatter import NAME, is_reserved
from berry_tui.language.limits import GIT_SECONDS
from berry_tui.language.manifest import EXTENSION, Manifest
from berry_tui.language.notes import build_failure
from berry_tui.language.pinned import library_file, source_of, stored_library
from berry_tui.language.sources import Sources

_PLUGIN_SCHEMA = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
_GIT_URL = re.compile(r"(?:https?|ssh|git|file)://|\w[\w.-]*@\w[\w.-]*:")
_WEB_LOGIN = re.compile(r"(https?://)[^/\s]*@")


def add_library(sources: Sources, source: str, folder: Path, alias: str | None) -> tuple[str, str]:
    """Pin the library at a path or git URL in the manifest of `folder`, and return its alias and revision."""
    manifest = Manifest(folder)
    if manifest.errors:
        raise build_failure(manifest.errors)
    if _GIT_URL.match(source):
        pin = {"git": _without_login(source)}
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


def _store(sources: Sources, source: str, importers: tuple[str, ...], clone: Path | None = None) -> tuple[str, str]:
    """`clone` is the repository that `source` is a folder of, if any."""
    with _fetched(source) as folder:
        clone = folder if _GIT_URL.match(source) else clone
        manifest = Manifest(folder)
        for alias, pin in manifest.imports.items():
            if manifest.errors or stored_library(sources.libraries, pin["revision"]):
                continue
            inner, chain = source_of(pin, folder), (*importers, source)
            # A repository has no say over which of this machine's folders are read.
            outside = clone and not _GIT_URL.match(inner) and not Path(inner).resolve().is_relative_to(clone)
            if outside or inner in chain or _store(sources, inner, chain, clone)[1] != pin["revision"]:
                raise Failure(
                    "library",
                    f"{manifest.name} pins revision {pin['revision'][:12]} of '{one_line(alias)}', which its source "
                    f"no longer gives. Its author must run `berry add` for it again, from a source that others have.",
                )
        try:
            library = sources.build_library(folder)
        except Failure as failure:
            place = f"{_without_login(source)}/" if _GIT_URL.match(source) else f"{folder}/"
            raise Failure(failure.code, failure.message.replace(f"{folder}/", place)) from failure
    _write(library_file(sources.libraries, library.revision), msgspec.json.encode(library))
    return manifest.name, library.revision


@contextmanager
def _fetched(source: str) -> Iterator[Path]:
    if not _GIT_URL.match(source):
        if not Path(source).is_dir():
            raise Failure("usage", f"{one_line(source)} is neither a folder nor a git URL. Check its spelling.")
        yield Path(source)
        return
    with TemporaryDirectory(prefix="berry-add-") as scratch:
        folder = Path(scratch).resolve() / "library"
        _clone(source, folder)
        yield folder


def _clone(source: str, folder: Path) -> None:
    """`source` is a URL, and may end in `#` and the name of a tag or a branch."""
    url, mark, tag = source.partition("#")
    if mark and not tag:
        raise Failure("usage", "The URL ends in #. Put a tag or a branch after it, or leave it out.")
    # Links become plain files, so that a repository cannot pull this machine's files into its build.
    command = ["git", "clone", "--quiet", "--depth=1", "--config=core.symlinks=false"]
    command += [*[f"--branch={tag}"] * bool(tag), "--", url, str(folder)]
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=GIT_SECONDS
        )
    except FileNotFoundError as error:
        raise Failure("library", "git is not installed. Install it, or add the library from a folder.") from error
    except subprocess.TimeoutExpired:
        reason = f"no answer within {GIT_SECONDS} s"
    else:
        if result.returncode == 0:
            return
        reason = result.stderr.strip().partition("\n")[0]
    fix = f"Check the URL, access, and that {tag} is a tag or a branch there" if tag else "Check the URL and access"
    raise Failure("library", one_line(_without_login(f"Cannot clone {source} ({reason}). {fix}."), 600))


def _without_tag(source: str) -> str:
    return source.partition("#")[0] if _GIT_URL.match(source) else source


def _without_login(text: str) -> str:
    """Manifests get committed, so a token in a URL must not reach one."""
    return _WEB_LOGIN.sub(r"\1", text)


def _write(path: Path, data: bytes) -> None:
    try:
        replace_file(path, data)
    except OSError as error:
        raise Failure("library", f"Cannot write {path}: {error.strerror}. Fix that, and add it again.") from error
