"""Installing plugins. Each is a copy, so later changes to its source change nothing until it is added again."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.kept import read_kept
from berry_tui.base.text import nearest, one_line, well_formed
from berry_tui.base.values import Json, JsonObject, as_text
from berry_tui.language.cloning import GIT_URL, clone, without_login
from berry_tui.tools.plugins import MANIFESTS, data_folder, json_object, manifest_of, plugins

MARKETPLACE_FILE = ".claude-plugin/marketplace.json"
PIN_FILE = ".berry-pin.json"
MOST_FILES = 50_000
MOST_BYTES = 500 << 20

_ON_THE_WEB = re.compile(r"(https?://.+?)(?:/-)?/tree/([^/]+)/?(.*)")
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")


class Pin(msgspec.Struct, frozen=True):
    source: str
    subfolder: str = ""
    revision: str = ""
    """The commit, or a digest of the files of a folder."""


class Staged(NamedTuple):
    """A copy that is ready to be moved into place."""

    folder: Path
    pin: Pin
    left_out: list[str]


def pin_of(plugin: Path) -> Pin | None:
    """None for a plugin that was put there by hand."""
    with suppress(Failure, msgspec.ValidationError):
        return msgspec.convert(read_kept(plugin / PIN_FILE, json_object), Pin)
    return None


def _split(source: str) -> tuple[str, str, str]:
    """A URL, the tag, branch or commit in it, and the subfolder if it is the address of a folder's web page."""
    url, _, ref = source.partition("#")
    if found := _ON_THE_WEB.fullmatch(url):
        return found[1], ref or found[2], found[3]
    return url, ref, ""


def as_typed(source: str, subfolder: str) -> str:
    """What follows `berry plugin add`."""
    return f"{source} --path {subfolder}" if subfolder else source


@contextmanager
def staged(home: Home, source: str, subfolder: str = "", name: str = "") -> Iterator[Staged]:
    """Fetch a plugin. Nothing of it is in use, or is left behind, unless it is given to `install`."""
    (store := home.plugins).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".adding-", dir=store) as scratch:
        if GIT_URL.match(source):
            url, ref, in_address = _split(source)
            subfolder = subfolder or in_address
            top, origin = Path(scratch).resolve() / ".clone", without_login(url)
            revision = clone(f"{url}#{ref}" if ref else url, top, links=True)
        else:
            top, revision = Path(os.path.realpath(os.path.expanduser(source))), ""  # noqa: PTH111
            if not top.is_dir():
                raise Failure("usage", f"{one_line(source)} is neither a folder nor a git URL. Check its spelling.")
            origin = well_formed(str(top))
        root, entry = _locate(top, subfolder)
        if not (root.is_relative_to(top) and root.is_dir()):
            _check_listing(top)
            raise Failure("usage", f"{origin} has no folder {one_line(subfolder)}. Check its spelling.")
        if not revision and Path(scratch).resolve().is_relative_to(root):
            raise Failure("usage", f"{origin} holds Berry's own plugins. Name the plugin's folder.")
        subfolder = well_formed(str(root.relative_to(top))) if root != top else ""
        with suppress(Failure):  # A broken manifest is reported with what the plugin brings.
            name = name or as_text((entry or manifest_of(root)).get("name") or "")
        name = name or re.split("[/:]", (subfolder or origin).rstrip("/"))[-1].removesuffix(".git")
        copier = _Copier(top)
        copier.copy(root, folder := Path(scratch, _NOT_IN_A_NAME.sub("-", name).strip("-")[:64] or "plugin"), ())
        if entry:
            (folder / MANIFESTS[0]).parent.mkdir(exist_ok=True)
            (folder / MANIFESTS[0]).write_text(json.dumps(entry, indent=2))
        yield Staged(folder, Pin(origin, subfolder, revision or copier.digest.hexdigest()[:40]), copier.left_out)


def _locate(top: Path, wanted: str) -> tuple[Path, JsonObject]:
    """The plugin's folder and, if a marketplace lists it, its manifest with what the marketplace says of it.

    `wanted` is a subfolder, or a name in the marketplace. Without it, a marketplace's only plugin is meant.
    """
    root = Path(os.path.realpath(top / wanted))
    local = (one for one in _entries(top) if isinstance(one["source"], str))
    listed = [(Path(os.path.realpath(top / one["source"])), one) for one in local]
    is_only_listing = not wanted and not any(os.path.lexists(top / file) for file in MANIFESTS)
    named = [(folder, one) for folder, one in listed if one["name"] == wanted]
    meant = named or [(folder, one) for folder, one in listed if folder == root or is_only_listing]
    if len(meant) != 1:
        return root, {}
    root, entry = meant[0]
    with suppress(Failure):
        return root, entry | manifest_of(root)
    return root, {}


class _Copier:
    """Links become copies of what they lead to, if that is in the source. So none shows this machine's files."""

    def __init__(self, top: Path) -> None:
        self.digest = sha256()
        self.left_out: list[str] = []
        self._top = top
        self._files = self._bytes = 0

    def copy(self, source: Path, target: Path, above: tuple[Path, ...]) -> None:
        real, name = Path(os.path.realpath(source)), str(source.relative_to(self._top))
        self._files += 1
        if not real.is_relative_to(self._top) or ".git" in real.relative_to(self._top).parts or real in above:
            self.left_out.append(f"{name} is left out, since it is a link out of the plugin's source, or into itself.")
        elif real.is_dir():
            target.mkdir()
            for child in sorted(one.name for one in real.iterdir() if one.name not in (".git", PIN_FILE)):
                self.copy(source / child, target / child, (*above, real))
        elif real.is_file():
            self._bytes += real.stat().st_size
            self._check_size()
            target.write_bytes(content := real.read_bytes())
            target.chmod(0o755 if real.stat().st_mode & 0o100 else 0o644)
            self.digest.update(os.fsencode(f"{name}\0{len(content)}\0") + content)
        self._check_size()

    def _check_size(self) -> None:
        if self._files > MOST_FILES or self._bytes > MOST_BYTES:
            most = f"{MOST_FILES:,} files or {MOST_BYTES >> 20} MiB"
            raise Failure("too_large", f"The plugin has more than {most}. Name its own folder with --path.")


def check_name(home: Home, new: Staged) -> None:
    """A plugin replaces only one from the same source."""
    if os.path.lexists(target := home.plugins / new.folder.name):
        pin = pin_of(target)
        if not pin or (pin.source, pin.subfolder) != (new.pin.source, new.pin.subfolder):
            where = f"from {pin.source}" if pin else f"in {target}"
            fix = f"Give this one another name with --as, or run 'berry plugin remove {target.name}'."
            raise Failure("usage", f"There is a plugin {target.name} already, {where}. {fix}")


def install(home: Home, new: Staged) -> Path:
    check_name(home, new)
    (new.folder / PIN_FILE).write_bytes(msgspec.json.encode(new.pin))
    target, old = home.plugins / new.folder.name, new.folder.with_name(".old")
    if os.path.lexists(target):
        target.rename(old)
    try:
        return new.folder.rename(target)
    except BaseException:
        with suppress(OSError):
            old.rename(target)
        raise


def remove(home: Home, name: str) -> None:
    installed = {plugin.name: plugin for plugin in plugins(home)}
    if name not in installed:
        fix = f"Did you mean {near}?" if (near := nearest(name, installed)) else "See 'berry plugin list'."
        raise Failure("usage", f"There is no plugin {one_line(name, 80)!r}. {fix}")
    # It is moved first, so that no session finds half of it. A link goes without what it leads to.
    with TemporaryDirectory(prefix=".removing-", dir=installed[name].parent) as scratch:
        installed[name].rename(Path(scratch, name))
    shutil.rmtree(data_folder(home, name), ignore_errors=True)


def listed_in(marketplace: Path) -> dict[str, str]:
    """If a folder is a marketplace: for each of its plugins, its URL, or "" if it lies in that folder."""
    _check_listing(marketplace)
    return {one["name"]: _url_of(one["source"]) for one in _entries(marketplace)}


def _check_listing(marketplace: Path) -> None:
    """A broken listing matters only when no plugin was found without it."""
    try:
        read_kept(marketplace / MARKETPLACE_FILE, json_object)
    except Failure as failure:
        raise Failure("usage", failure.message.replace(f"{marketplace}/", "")) from None


def _entries(marketplace: Path) -> list[JsonObject]:
    with suppress(Failure, TypeError, KeyError, AttributeError):
        listing: JsonObject = read_kept(marketplace / MARKETPLACE_FILE, json_object) or {}
        root = (listing.get("metadata") or {}).get("pluginRoot") or "."
        entries = [one | {"name": as_text(one["name"])} for one in listing["plugins"] if one.get("source")]
        for one in entries:
            if isinstance(one["source"], str) and not os.path.lexists(marketplace / one["source"]):
                one["source"] = f"{root}/{one['source']}"
        return [one for one in entries if "\0" not in str(one["source"])]
    return []


def _url_of(source: Json) -> str:
    if not isinstance(source, dict):
        return ""
    url = as_text(source.get("url") or f"https://github.com/{source.get('repo')}")
    return as_typed(url, as_text(source.get("path") or ""))
