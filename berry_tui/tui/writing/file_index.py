"""The workspace's files, to complete an @mention.

Another process lists them. They are held and searched in pieces, each small enough to fit between two keys.
"""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from itertools import islice
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.ripgrep import ripgrep, walk_options
from berry_tui.protocol.client import Client
from berry_tui.tui.writing.mentions import as_written

MOST_FILES = 500_000
_PIECE_BYTES = 32_000
_PIECES_A_SEARCH = 25
_LINE_BREAK = re.compile("[\r\n\u2028\u2029]")


class _Piece:
    def __init__(self, listed: bytes) -> None:
        names = f"\0{listed.decode(errors='surrogateescape')}".split("\0./")
        self.paths = sorted((name for name in names if name and not _LINE_BREAK.search(name)), key=len)
        self._text = as_written("/" + "\n/".join(self.paths)).lower()

    def matching(self, pattern: re.Pattern[str], most: int) -> list[str]:
        found, line, position = [], 0, 0
        for match in islice(pattern.finditer(self._text), most if self.paths else 0):
            line, position = line + self._text.count("\n", position, match.start()), match.start()
            found.append(self.paths[line])
        return found


async def listed_files(folder: str) -> AsyncGenerator[bytes]:
    """Pieces of ripgrep's list, each of whole names with a NUL between them."""
    root, pipe, nowhere = Path(folder).absolute(), asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
    command = [*ripgrep(root, os.environ, Path(folder)), "--files", "--null", *walk_options(root), "."]
    try:
        process = await asyncio.create_subprocess_exec(*command, cwd=root, stdin=nowhere, stdout=pipe, stderr=nowhere)
    except OSError as error:
        raise Failure("files", f"Cannot list {folder}: {error.strerror}. Type the whole path.") from error
    assert process.stdout
    rest, total = b"", 0
    try:
        while total < MOST_FILES and (data := await process.stdout.read(_PIECE_BYTES)):
            whole, _, rest = (rest + data).rpartition(b"\0")
            total += data.count(b"\0")
            yield whole
    finally:
        if not process.stdout.at_eof():
            with suppress(ProcessLookupError):
                process.kill()
        await process.communicate()


async def _listed_elsewhere(folder: str, client: Client) -> AsyncGenerator[bytes]:
    from berry_tui.protocol.remote_client import ListFiles

    for piece in await client.request(ListFiles(folder)):
        yield piece


class FileIndex:
    def __init__(self, folder: str, client: Client | None = None) -> None:
        self.folder = folder
        self._client = client
        self._pieces: list[_Piece] = []

    async def refresh(self, grew: Callable[[], None] = lambda: None) -> None:
        """List the files again. Until that ends, searches see the list before, or what has come."""
        pieces, client = [] if self._pieces else self._pieces, self._client
        listing = _listed_elsewhere(self.folder, client) if client and client.machine else listed_files(self.folder)
        async with aclosing(listing):
            async for piece in listing:
                pieces.append(_Piece(piece))
                if pieces is self._pieces and len(pieces) % _PIECES_A_SEARCH == 1:
                    grew()
                await asyncio.sleep(0)
        self._pieces = pieces

    async def search(self, query: str, most: int) -> list[str]:
        """Names that start with it, then paths that hold it, then those with its letters in order. Short ones first."""
        letters = [re.escape(letter) for letter in as_written(query).lower()]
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
