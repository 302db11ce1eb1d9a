"""Runs the manual's blocks, page by page, on small simulated files."""

import sys

import pytest

from tests.support.manual import PAGES, blocks_of, name_of
from tests.support.manual_runs import reader_of_the_manual


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    with reader_of_the_manual(tmp_path_factory.mktemp("manual"), sys.executable) as reader:
        yield reader


@pytest.mark.parametrize(
    "page", [it for it in PAGES if any(block.runs() for block in blocks_of(it))], ids=name_of
)
def test_page_runs(read, page):
    read(page)
