"""Paths as plain text. They are compared for every command and every file, where `pathlib` would be too slow."""

# ruff: noqa: PTH100, PTH115

import os
from collections.abc import Iterable, Iterator


def real_path(path: str | os.PathLike[str]) -> str:
    """Unlike `realpath`, it does not fail at a link that cannot be read, as many in /proc cannot."""
    try:
        return os.path.realpath(path)
    except OSError:
        return os.path.abspath(path)


def lies_in(path: str, *folders: str) -> bool:
    """Whether a path is one of the folders, or is inside one."""
    return any(f"{path}/".startswith(f"{folder.rstrip('/')}/") for folder in folders)


def above(path: str) -> Iterator[str]:
    """The folders that hold a path, nearest first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def outermost(paths: Iterable[str]) -> list[str]:
    """Those that are not inside another of them."""
    given = set(paths)
    return ["/"] if "/" in given else sorted(path for path in given if given.isdisjoint(above(path)))


def links_to(path: str) -> dict[str, str]:
    """Each symbolic link on the way to a path, with its text."""
    links: dict[str, str] = {}
    reached, names = "", path.split("/")[::-1]
    for _ in range(1000):  # Links can form a loop.
        if not names:
            break
        step = os.path.normpath(f"{reached}/{names.pop()}").rstrip("/")
        try:
            links[step] = target = os.readlink(step)
        except OSError:
            reached = step
        else:
            reached = "" if target.startswith("/") else reached
            names += target.split("/")[::-1]
    return links
