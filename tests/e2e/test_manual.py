"""Runs the manual's blocks, page by page, on small simulated files."""

import re
import subprocess

import pytest

from tests.support.manual import PAGES, blocks_of, name_of, prose_of
from tests.support.manual_runs import reader_of_the_manual

MISTAKES = {
    "early-line": ("sh", "likeness rdm absent.npy\nlikeness ls", "absent.npy"),
    "pipe": ("sh", "likeness rdm features.npy --distanse cosine | cat", "--distanse"),
    "study": ("yaml", "steps: {x: {rdm: {features: people.npy}}}", "shown.yaml"),
    "python": ("python", "assert 1 + 1 == 3", "assert 1 + 1 == 3"),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    with reader_of_the_manual(tmp_path_factory.mktemp("manual")) as reader:
        yield reader


@pytest.mark.parametrize(
    "page", [it for it in PAGES if any(block.runs() for block in blocks_of(it))], ids=name_of
)
def test_page_runs(read, page):
    folder = read(page)
    # A walk-through ends with a table of sections, and of the columns to look at in each.
    guide = prose_of(page).partition("## Reading the report")[2]
    for cell in re.findall(r"(?m)^\|[^|]*\|([^|]*)", guide):
        for name in re.findall("`([^`]*)`", cell):
            assert f">{name}<" in (folder / "report/report.html").read_text(), name


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_page_with_a_mistake_fails(read, tmp_path, capfd, mistake):
    language, code, named = MISTAKES[mistake]
    page = tmp_path / f"{mistake}.md"
    page.write_text(f"```sh\nlikeness ls\n```\n\n```{language}\n{code}\n```\n")
    with pytest.raises(subprocess.CalledProcessError):
        read(page)
    printed = capfd.readouterr()
    assert f"{mistake}.md:5" in printed.out and named in printed.err


def test_a_page_does_not_find_what_another_stored(read, tmp_path):
    (tmp_path / "one.md").write_text("```sh\nlikeness rdm features.npy --name kept\n```\n")
    (tmp_path / "two.md").write_text("```sh\nlikeness show kept\n```\n")
    read(tmp_path / "one.md")
    with pytest.raises(subprocess.CalledProcessError):
        read(tmp_path / "two.md")
