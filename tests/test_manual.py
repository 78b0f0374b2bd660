"""The manual's own promises: its first example is real output, and its links lead somewhere."""

import re
import shlex

import pytest

from support.project import ROOT, run

PAGES = [
    page for pattern in ("*.md", "docs/*.md", "bench/*.md", "test-data/*.md") for page in ROOT.glob(pattern)
]


def test_the_readme_shows_real_output():
    command, output = re.search(
        r"```console\n\$ ilmap (.*?)\n(.*?)```", (ROOT / "README.md").read_text(), re.S
    ).groups()
    assert run(*shlex.split(command), cwd=ROOT).stdout == output


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor
