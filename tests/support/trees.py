"""Folders as values that can be compared."""

import os
import stat


def tree(folder):
    """Each path under a folder with its type and mode, and its content or target."""
    found = {}
    for root, folders, files in os.walk(folder):
        for name in (*folders, *files):
            mode = os.lstat(path := f"{root}/{name}").st_mode
            with open(path if stat.S_ISREG(mode) else os.devnull, "rb") as file:  # noqa: PTH123
                content = os.readlink(path) if stat.S_ISLNK(mode) else file.read()  # noqa: PTH115
            found[path.removeprefix(f"{folder}/")] = stat.filemode(mode), content
    return found


def plant(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tree(folder)


def holders(folder, text):
    """The files under a folder that hold this text."""
    return [name for name, (_, content) in tree(folder).items() if text.encode() in os.fsencode(content)]
