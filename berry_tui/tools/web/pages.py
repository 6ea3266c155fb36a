"""What was downloaded, as a model can read it."""

import asyncio
import os
import re
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import httpx

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import Json
from berry_tui.tools.encoding import as_image
from berry_tui.tools.web import markdown
from berry_tui.tools.web.download import MOST_BYTES, Download

_DECLARED = re.compile(rb"""<meta[^>]{0,200}charset=["']?([\w-]+)""", re.IGNORECASE)
_HTML_START = re.compile(r"\s*<(!doctype html|html)", re.IGNORECASE)
_BINARY = ("application/pdf", "audio/", "video/", "font/")


async def readable(url: httpx.URL, page: Download) -> Json:
    if page.response.is_success and (image := as_image(page.body, str(url))):
        return image
    kind, text = decoded(page)
    if text is None:
        what = one_line(kind, 60) or "binary data"
        raise Failure("binary_file", f"{url} is {what}, not text or an image. Download it with a command.")
    if "html" in kind or (not kind and _HTML_START.match(text)):
        text = await _as_markdown(url, text)
    return f"{text}\n\n… cut after {MOST_BYTES >> 20} MiB" if len(page.body) > MOST_BYTES else text


def decoded(page: Download) -> tuple[str, str | None]:
    """The media type, and the text unless the content is binary."""
    kind = page.response.headers.get("content-type", "").partition(";")[0].strip().lower()
    text = _text(page, kind)
    return kind, None if kind.startswith(_BINARY) or "\0" in text[:8192] else text


def _text(page: Download, kind: str) -> str:
    declared = _DECLARED.search(page.body, 0, 2048) if "html" in kind else None
    encoding = page.response.charset_encoding or (declared[1].decode() if declared else "utf-8")
    try:
        # These two are no character sets, and decode in quadratic time.
        text = page.body[:MOST_BYTES].decode("utf-8" if re.search("(?i)puny|idna", encoding) else encoding, "replace")
    except (LookupError, ValueError):
        text = page.body[:MOST_BYTES].decode(errors="replace")
    return well_formed(text).removeprefix("\ufeff")


async def _as_markdown(url: httpx.URL, html: str) -> str:
    environment = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_"))}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", markdown.__file__, str(url), env=environment, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    try:
        converted, _ = await process.communicate(html.encode())
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()
        raise
    if process.returncode:
        limits = f"{markdown.MOST_SECONDS} s of CPU time and {markdown.MOST_MEMORY_BYTES >> 30} GiB of memory"
        raise Failure("too_large", f"{url} cannot be turned into Markdown in {limits}. Download it with a command.")
    return converted.decode()
