"""Runs the pages of the manual that compare Likeness with a peer."""

from tests.support.manual import NEEDS_PEERS, PAGES, blocks_of
from tests.support.manual_runs import reader_of_the_manual


def test_pages_that_need_the_peers_run(tmp_path):
    pages = [it for it in PAGES if any(block.mark == NEEDS_PEERS for block in blocks_of(it))]
    assert pages
    with reader_of_the_manual(tmp_path, with_peers=True) as read:
        for page in pages:
            read(page)
