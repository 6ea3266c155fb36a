"""The workspace's files, to complete an @mention.

Another process lists them. They are held and searched in pieces, each small enough to fit between two keys.
"""

import asyncio
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.ripgrep import walk_options

MOST_FILES = 500_000
_PIECE_BYTES = 32_000
_PIECES_A_SEARCH = 25
_USUALLY_IGNORED = "-name .git -o -name .venv -o -name node_modules -o -name __pycache__"


def _listing_command(folder: Path) -> list[str]:
    """Every machine has `find`, but only ripgrep reads .gitignore."""
    if shutil.which("rg"):
        return ["rg", "--files", "--null", *walk_options(folder), "."]
    return ["find", ".", "(", *_USUALLY_IGNORED.split(), ")", "-prune", "-o", "-type", "f", "-print0"]


class _Piece:
    def __init__(self, listed: bytes) -> None:
        names = f"\0{listed.decode(errors='surrogateescape')}".split("\0./")
        self.paths = sorted((name for name in names if name and name.isprintable() and '"' not in name), key=len)
        self._text = "/" + "\n/".join(self.paths).lower()

    def matching(self, pattern: re.Pattern[str], most: int) -> list[str]:
        found, line, position = [], 0, 0
        for match in islice(pattern.finditer(self._text), most if self.paths else 0):
            line, position = line + self._text.count("\n", position, match.start()), match.start()
            found.append(self.paths[line])
        return found


class FileIndex:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._pieces: list[_Piece] = []

    async def refresh(self, grew: Callable[[], None] = lambda: None) -> None:
        """List the files again. Until that ends, searches see the list before, or what has come."""
        pieces = [] if self._pieces else self._pieces
        folder, pipe, nowhere = Path(self.folder).absolute(), asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
        try:
            process = await asyncio.create_subprocess_exec(
                *_listing_command(folder), cwd=folder, stdin=nowhere, stdout=pipe, stderr=nowhere
            )
        except OSError as error:
            raise Failure("files", f"Cannot list {self.folder}: {error.strerror}. Type the whole path.") from error
        assert process.stdout
        rest, total = b"", 0
        try:
            while total < MOST_FILES and (data := await process.stdout.read(_PIECE_BYTES)):
                whole, _, rest = (rest + data).rpartition(b"\0")
                pieces.append(_Piece(whole))
                total += len(pieces[-1].paths)
                if pieces is self._pieces and len(pieces) % _PIECES_A_SEARCH == 1:
                    grew()
                await asyncio.sleep(0)
        finally:
            if not process.stdout.at_eof():
                with suppress(ProcessLookupError):
                    process.kill()
            await process.communicate()
        self._pieces = pieces

    async def search(self, query: str, most: int) -> list[str]:
        """Names that start with it, then paths that hold it, then those with its letters in order. Short ones first."""
        letters = [re.escape(letter) for letter in query.lower()]
        spread = "".join(f"[^{letter}\n]*+{letter}" for letter in letters[1:])
        patterns = [f"/{''.join(letters)}[^/\n]*+$", f"{''.join(letters)}.*+", f"{''.join(letters[:1])}{spread}.*+"]
        best: dict[str, None] = {}
        for pattern in patterns if query else patterns[:1]:
            compiled, found = re.compile(pattern, re.MULTILINE), []
            for piece in list(self._pieces):
                found += piece.matching(compiled, most)
                await asyncio.sleep(0)
            best |= dict.fromkeys(sorted(found, key=lambda path: (path.count("/"), len(path), path))[:most])
            if len(best) >= most:
                break
        return list(best)[:most]
