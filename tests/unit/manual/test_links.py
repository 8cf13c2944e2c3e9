"""Links in the manual, and to it."""

from collections import Counter
from functools import cache
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest

from docs.generate import PAGE_PATH, ROOT, anchor
from tests.unit.manual.pages import PAGES, blocks, inline, source_files


@cache
def anchors(page):
    headings = Counter(
        anchor("".join(token.content for token in text.children))
        for opening, text in pairwise(blocks(page))
        if opening.type == "heading_open"
    )
    return {f"{name}-{at}" if at else name for name, count in headings.items() for at in range(count)}


def links(page):
    addresses = (
        token.attrs.get("href") or token.attrs["src"] for token in inline(page, "link_open", "image")
    )
    return [unquote(address) for address in addresses if not urlsplit(address).scheme]


def target(link, page):
    path = link.partition("#")[0]
    return (page.parent / path).resolve() if path else page


def resolves(link, page):
    file, place = target(link, page), link.partition("#")[2]
    return file.exists() and (not place or place in anchors(file))


def test_every_relative_link_resolves():
    pages = [*PAGES, ROOT / "CHANGELOG.md"]
    broken = [
        (str(page.relative_to(ROOT)), link)
        for page in pages
        for link in links(page)
        if not resolves(link, page)
    ]
    assert broken == []


def test_every_page_that_the_source_names_exists():
    files = [*source_files(), *(ROOT / "benchmarks").rglob("*.py"), *(ROOT / "examples").rglob("*.yaml")]
    named = [(file, link) for file in files for link in PAGE_PATH.findall(file.read_text(errors="replace"))]
    assert named
    assert [(file.name, link) for file, link in named if not resolves(link, ROOT / "README.md")] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {target(link, index) for link in links(index)}
    assert set(PAGES) - listed - {index, ROOT / "README.md"} == set()


@pytest.mark.parametrize("link", ["absent.md", "cli.md#absent", "#exit-statuses"])
def test_a_broken_link_is_noticed(link):
    assert not resolves(link, ROOT / "docs/reference/configuration.md")
