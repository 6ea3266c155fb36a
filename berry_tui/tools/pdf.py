"""The text of a PDF. A process of its own extracts it, since a bad file can make a parser crash or never end."""

import asyncio
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from typing import BinaryIO

from berry_tui.base.failure import Failure
from berry_tui.tools.timeouts import awake_timeout

MARK = b"%PDF-"
PDF_SECONDS = 30
MOST_MEMORY_BYTES = 2 << 30
MOST_TEXT_CHARACTERS = 4_000_000

_LOCKED, _NO_TEXT = 3, 4
_REASONS = {
    _LOCKED: "needs a password. Save a copy without one",
    _NO_TEXT: "has no text, as is usual for a scan. Turn its pages into images, as with pdftoppm, and read those",
}


async def pdf_text(file: BinaryIO, name: str) -> str:
    command = sys.executable, "-E", "-P", "-m", __name__
    process = await asyncio.create_subprocess_exec(*command, stdin=file, stdout=PIPE, stderr=DEVNULL, cwd="/")
    try:
        async with awake_timeout(PDF_SECONDS):
            text, _ = await process.communicate()
    except TimeoutError:
        raise Failure("timeout", f"{name} took over {PDF_SECONDS} s to read. Split it into smaller PDFs.") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if process.returncode:
        reason = _REASONS.get(process.returncode, "is damaged, or too complex to read. Get another copy")
        raise Failure("binary_file", f"The PDF {name} {reason}.")
    return text.decode()


def _extract() -> int:
    import resource

    import pypdfium2  # type: ignore[import-untyped]

    # The limit on time holds even if Berry is killed. macOS refuses the one on memory.
    for kind, most in ((resource.RLIMIT_CPU, PDF_SECONDS + 1), (resource.RLIMIT_AS, MOST_MEMORY_BYTES)):
        with suppress(ValueError, OSError):
            resource.setrlimit(kind, (most, most))
    try:
        document = pypdfium2.PdfDocument(sys.stdin.buffer)
    except pypdfium2.PdfiumError as error:
        return _LOCKED if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD else 1
    room = MOST_TEXT_CHARACTERS
    for index in range(len(document)):
        page = document[index]
        text = page.get_textpage().get_text_bounded().strip()
        page.close()
        lines = [f"[Page {index + 1} of {len(document)}]", *text[:room].splitlines()]
        if (room := room - len(text)) < 0:
            lines.append("[The rest of this PDF is left out, since it is too long.]")
        sys.stdout.buffer.write("\n".join([*lines, ""]).encode(errors="replace"))
        if room < 0:
            break
    return _NO_TEXT if room == MOST_TEXT_CHARACTERS else 0


if __name__ == "__main__":
    sys.exit(_extract())
