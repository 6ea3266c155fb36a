"""Every link in the README and the manual leads to a file, and to a heading that the file has."""

import re
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("docs/guides/*.md"))]


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    addresses = [urlsplit(child.attrs.get("href") or child.attrs.get("src", "")) for child in inline]
    return [address for address in addresses if not address.scheme and (address.path or address.fragment)]


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    headings = [found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def target(page, link):
    return (page.parent / unquote(link.path)).resolve() if link.path else page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    def leads_somewhere(link):
        file = target(page, link)
        return file.exists() and (not link.fragment or link.fragment in anchors(file))

    assert [link.geturl() for link in links(page) if not leads_somewhere(link)] == []


def test_the_readme_links_every_page():
    readme, *manual = PAGES
    assert {page.resolve() for page in manual} <= {target(readme, link) for link in links(readme)}
