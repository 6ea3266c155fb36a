"""The files that a message mentions, as its parts. Type comes from a file's bytes, never from its name."""

import asyncio
import re
import shlex
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from berry_tui.base.failure import Failure
from berry_tui.base.saved_text import decoded
from berry_tui.base.values import Json, JsonObject, to_json
from berry_tui.protocol.client import Client
from berry_tui.tui.writing.mentions import mention, mentioned_files

TEXT_BYTES = 100_000
IMAGE_BYTES = 10_000_000
MOST_FILES = 20

_IMAGES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


async def with_attachments(text: str, folder: str, client: Client) -> Json:
    """A message with the files that it mentions as parts, or `text` itself if it mentions none that exists."""
    if client.machine:
        from berry_tui.protocol.remote_client import ReadMentions

        parts = await client.request(ReadMentions(folder, text))
        parts += await asyncio.to_thread(_dropped_here, text, {part["name"] for part in parts})
    else:
        parts = await asyncio.to_thread(mentioned_parts, text, folder)
    return {"parts": [{"text": text}, *parts]} if parts else text


def mentioned_parts(text: str, folder: str) -> list[JsonObject]:
    files = mentioned_files(text, folder)
    if len(files) > MOST_FILES:
        raise Failure("attachment", f"It mentions {len(files)} files, and a message takes {MOST_FILES}. Split it.")
    return [_part(name, path) for name, path in files.items()]


def _dropped_here(text: str, found_there: set[str]) -> list[JsonObject]:
    """An image that is dropped on the terminal is on this machine, wherever the session is."""
    files = mentioned_files(text, "/").items()
    return [
        _part(name, path) for name, path in files if name not in found_there and dropped_images(name) and name[0] == "/"
    ]


def dropped_images(pasted: str) -> str:
    """Mentions for a paste that is nothing but paths of images, as a terminal writes them; otherwise nothing."""
    pasted = pasted.strip()
    with suppress(OSError, ValueError):
        names = [pasted] if _file(pasted) else shlex.split(pasted)
        paths = [_file(unquote(name[7:]) if name.startswith("file://") else name) for name in names]
        if all(path and _image_type(_start_of(path, 12)) for path in paths):
            return "".join(f"{mention(str(path))} " for path in paths)
    return ""


def _file(name: str) -> Path | None:
    with suppress(OSError, RuntimeError):  # A name that is too long, or a ~user who does not exist.
        if (path := Path("/") / Path(name).expanduser()).is_file():
            return path
    return None


def _part(name: str, path: Path) -> JsonObject:
    try:
        data = _start_of(path, IMAGE_BYTES + 1)
    except OSError as error:
        raise Failure("attachment", f"Cannot attach {name}: {error.strerror}. Remove its @ to just name it.") from error
    if media_type := _image_type(data):
        if len(data) > IMAGE_BYTES:
            raise Failure("attachment", f"{name} is over {IMAGE_BYTES / 1e6:.0f} MB. Attach a smaller copy.")
        return {"mediaType": media_type, "raw": b64encode(data).decode(), "name": name}
    if "\0" in (text := decoded(data[:TEXT_BYTES], "replace").removesuffix("\n")):
        raise Failure("attachment", f"{name} is not text, PNG, JPEG, GIF or WebP. Remove its @ to just name it.")
    cut = f", first {TEXT_BYTES // 1000} KB only" if len(data) > TEXT_BYTES else ""
    rest = f"\n[The file goes on. These are its first {TEXT_BYTES:,} bytes.]" if cut else ""
    # The closing tag must not occur in the file, or the text after it there would pass for the person's words.
    tag = "file" + "_" * max([0, *(len(run) + 1 for run in re.findall("</file(_*)", text))])
    return {"text": f"<{tag} path={to_json(name)}>\n{text}{rest}\n</{tag}>", "name": name + cut}


def _start_of(path: Path, length: int) -> bytes:
    with path.open("rb") as file:
        return file.read(length)


def _image_type(data: bytes) -> str:
    return next((media_type for media_type, start in _IMAGES.items() if re.match(start, data)), "")
