"""Installed packages in a copy. They are borrowed from the folder, but what points at its code points at the copy's."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from berry_tui.tools.private import has_secret_name
from berry_tui.tools.tracking.landmarks import holds_project

Redirect = Callable[[str], str]
"""Gives a text with the copy's path wherever it had the folder's."""

_MADE_AGAIN = frozenset({"__pycache__", "node_modules", ".coverage", ".DS_Store", "CMakeCache.txt"})
_MARKS = ("pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", "CMakeCache.txt", "meson-info")
"""A folder with one of these in it is made by a tool. The last two would build the original's sources."""
_POINTERS = ("*.pth", "*.egg-link", "__editable__*.py", "_editable_impl_*.py", "_*_editable.py", "_virtualenv.py")
"""The files through which Python finds code that is installed for editing."""
_SITES = "lib/*/site-packages"
_MOST_SCRIPT_BYTES = 64 << 10
_FINDERS_PATH = re.compile(r"""['"]([\w.]+)['"]: ['"](/[^'"]+)['"]""")


def redirecting(source: Path, target: Path) -> Redirect:
    names = sorted({str(source), os.path.realpath(source)}, key=len, reverse=True)
    # The copy itself may lie in the folder, if Berry's home does.
    pattern = re.compile(rf"(?<![\w.-])(?:{'|'.join(map(re.escape, (str(target), *names)))})(?![\w.-])")
    return lambda text: pattern.sub(lambda _: str(target), text)


def is_rebuilt(entry: os.DirEntry[str]) -> bool:
    if entry.name in _MADE_AGAIN:
        return True
    marks = {mark for mark in _MARKS if entry.is_dir(follow_symlinks=False) and os.path.lexists(f"{entry.path}/{mark}")}
    if marks == {"CMakeCache.txt"}:  # `cmake .` builds among the sources.
        return not os.path.lexists(f"{entry.path}/CMakeLists.txt")
    if marks == {"pyvenv.cfg"} or "CACHEDIR.TAG" in marks:
        with suppress(OSError):
            return not holds_project(os.listdir(entry))  # noqa: PTH208
    return bool(marks)


def borrow(source: Path, target: Path, redirect: Redirect) -> None:
    """Give a copy what it needs of a rebuilt folder. Of a cache or a build, that is nothing."""
    if source.name == "node_modules" and source.is_dir():
        _borrow_packages(source, target, redirect)
    elif (source / "pyvenv.cfg").is_file():
        _layer_environment(source, target, redirect)
    elif (source / "conda-meta").is_dir():
        target.symlink_to(source)


def _borrow_packages(source: Path, target: Path, redirect: Redirect) -> None:
    """Link each package. A link of the folder's own, as to a package of its workspace, then leads into the copy."""
    target.mkdir()
    for entry in source.iterdir():
        if entry.is_dir() and not entry.is_symlink() and (entry.name == ".bin" or entry.name.startswith("@")):
            _borrow_packages(entry, target / entry.name, redirect)
        elif entry.name[0] != "." or entry.name in (".pnpm", ".prisma", ".store", ".bun") or not entry.is_dir():
            _borrow_file(entry, target / entry.name, redirect)


def _borrow_file(source: Path, target: Path, redirect: Redirect) -> None:
    if source.is_symlink():
        target.symlink_to(redirect(str(source.readlink())))
    elif source.is_file() and source.stat().st_size <= _MOST_SCRIPT_BYTES and not has_secret_name(source.name):
        content = source.read_bytes()
        target.write_bytes(content if b"\0" in content else os.fsencode(redirect(os.fsdecode(content))))
        shutil.copymode(source, target)
    else:
        target.symlink_to(source)


def _layer_environment(source: Path, target: Path, redirect: Redirect) -> None:
    """Make an empty virtual environment that also sees the packages of `source`. Installing in it leaves those be."""
    (target / "bin").mkdir(parents=True)
    for entry in (*source.iterdir(), *source.glob("bin/*")):
        if entry.name not in ("bin", "lib", "__pycache__") and (entry.name != "lib64" or entry.is_symlink()):
            _borrow_file(entry, target / entry.relative_to(source), redirect)
    for site in source.glob(_SITES):
        (own := target / site.relative_to(source)).mkdir(parents=True)
        for pointer in _pointers(site):
            (own / pointer.name).write_bytes(os.fsencode(redirect(os.fsdecode(pointer.read_bytes()))))
        # Python reads these files in the order of their names, and another may import from the borrowed packages.
        with (own / "00-borrowed.pth").open("ab") as file:
            file.write(bytes(site) + b"\n")


def _pointers(site: Path) -> Iterator[Path]:
    return (pointer for pattern in _POINTERS for pointer in site.glob(pattern) if pointer.is_file())


def variables_for(variables: Mapping[str, str], redirect: Redirect) -> dict[str, str]:
    """The environment of a copy. A Python from outside the folder that has its code installed gets the copy's first."""
    own = {name: value if name.startswith("BERRY_") else redirect(value) for name, value in variables.items()}
    installed = dict.fromkeys(moved for path in _installed(variables, redirect) if (moved := redirect(path)) != path)
    if installed:
        own["PYTHONPATH"] = os.pathsep.join(filter(None, (own.get("PYTHONPATH"), *installed)))
    return own


def _installed(variables: Mapping[str, str], redirect: Redirect) -> Iterator[str]:
    """The folders from which the person's Pythons, other than the folder's own, import code that is being edited."""
    prefixes = [Path(entry).parent for entry in variables.get("PATH", "").split(os.pathsep) if entry.startswith("/")]
    prefixes += [Path(variables[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if variables.get(name)]
    if user := variables.get("HOME"):
        prefixes += [Path(user, ".local"), *Path(variables.get("PYENV_ROOT") or f"{user}/.pyenv").glob("versions/*")]
    for prefix in (one for one in dict.fromkeys(prefixes) if redirect(str(one)) == str(one)):
        with suppress(OSError):
            for pointer in (pointer for site in prefix.glob(_SITES) for pointer in _pointers(site)):
                text = os.fsdecode(pointer.read_bytes())
                yield from (line for line in text.splitlines() if line.startswith("/"))
                for module, path in _FINDERS_PATH.findall(text):
                    yield path.rsplit("/", module.count(".") + 1)[0]
