"""The pages of the manual, parsed as Markdown."""

from functools import cache

from markdown_it import MarkdownIt

from docs.generate import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_MARKDOWN = MarkdownIt("commonmark").enable("table")


@cache
def blocks(page):
    return _MARKDOWN.parse(page.read_text(encoding="utf-8"))


def inline(page, *kinds):
    """Yield the page's links, images or code spans."""
    return (token for block in blocks(page) for token in block.children or () if token.type in kinds)


def fenced(*languages):
    """Yield the place, the language and the text of each code block that is in one of the languages."""
    for page in PAGES:
        for block in blocks(page):
            if block.type == "fence" and block.info in languages:
                yield f"{page.relative_to(ROOT)}:{block.map[0] + 1}", block.info, block.content


def source_files():
    """Return the product's code, and the files with which it is deployed."""
    folders = ("sayso", "orchestrator", "workers", "approvals", "memory_service", "deploy")
    files = (file for folder in folders for file in (ROOT / folder).rglob("*") if file.is_file())
    return [file for file in files if "__pycache__" not in file.parts]
