import pytest

from berry_tui.base.failure import Failure
from berry_tui.tools import pdf
from tests.support.tool_context import Session


def document(*pages):
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    for text in pages:
        stream = f"BT /F 12 Tf 20 100 Td ({text}) Tj ET"
        page = f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Resources{font}/Contents {len(objects) + 2} 0 R>>"
        objects += page, f"<</Length {len(stream)}>>stream\n{stream}\nendstream"
    body = "".join(f"{number} 0 obj\n{one}\nendobj\n" for number, one in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF\n".encode("latin-1")


@pytest.fixture
def read(workspace, home):
    def call(content, **input):
        (workspace / "a.pdf").write_bytes(content)
        return Session(workspace, home).call("files.read", path="a.pdf", **input)

    return call


async def test_a_pdf_is_read_as_its_text_by_pages(read):
    page = await read(document("Café", "Two", "Three"), offset=2, limit=3)
    assert page == {"content": "Café\n[Page 2 of 3]\nTwo\n", "more": True, "next_offset": 5}


@pytest.mark.parametrize(("content", "reason"), [(document(""), "has no text"), (b"%PDF-1.7\n\0\1junk", "is damaged")])
async def test_one_that_cannot_be_read_says_why(read, content, reason):
    with pytest.raises(Failure, match=reason):
        await read(content)


async def test_one_that_takes_too_long_is_given_up(read, monkeypatch):
    monkeypatch.setattr(pdf, "PDF_SECONDS", 0)
    with pytest.raises(Failure, match="Split it"):
        await read(document("Slow"))
