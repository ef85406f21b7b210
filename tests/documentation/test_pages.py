"""The examples of each page run in an empty directory, its links resolve, and the reference is complete."""

import re

import pytest

from documentation.public_api import discover_rgfast_api
from rgfast.cli import app
from support import ROOT
from support.examples import CODE_BLOCK, run_examples

DOCS_DIRECTORY = ROOT / "docs"
MANUAL_PAGES = sorted(DOCS_DIRECTORY.rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL_PAGES]
API_DIRECTIVE = re.compile(r"^::: (\S+)", re.MULTILINE)


def format_page_path(page):
    return page.relative_to(ROOT).as_posix()


def read_prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def collect_anchors(page):
    """Returns the anchors of the headings, by GitHub's rule, and those of the documented API objects."""
    prose = read_prose(page)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    slugs = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return slugs | set(API_DIRECTIVE.findall(prose))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if CODE_BLOCK.search(page.read_text())], ids=format_page_path
)
def test_page_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page)


@pytest.mark.parametrize("page", PAGES, ids=format_page_path)
def test_page_links_resolve(page):
    def is_resolvable(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in collect_anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)", read_prose(page))
    assert [link for link in links if not is_resolvable(link)] == []


def test_navigation_lists_each_page_once():
    listed_paths = re.findall(r"\S+\.md$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE)
    assert sorted(DOCS_DIRECTORY / path for path in listed_paths) == MANUAL_PAGES


def test_api_reference_lists_each_public_object_once():
    listed_paths = [path for page in MANUAL_PAGES for path in API_DIRECTIVE.findall(read_prose(page))]
    assert sorted(listed_paths) == sorted(discover_rgfast_api())


def test_command_reference_lists_each_command_once():
    table = read_prose(DOCS_DIRECTORY / "reference/commands.md")
    listed_names = re.findall(r"^\| \[`rgfast (\w+)`\]", table, re.MULTILINE)
    assert sorted(listed_names) == sorted(name for name in app if not name.startswith("-"))
