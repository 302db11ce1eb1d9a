"""Gives each page of the manual a folder and a server, and runs it there."""

import contextlib
import os
import re
import shutil
import subprocess

from tests.support import manual
from tests.support.faces import add_mtcnn
from tests.support.manual_files import Lab, write_common
from tests.support.manual_pages import OWN_FILES
from tests.support.server import BIN, Server, run_cli

REACHES_OUT = r"\b(pip install|likeness login|micromamba|conda |curl |git clone|sudo |docker )"


@contextlib.contextmanager
def reader_of_the_manual(root, python, with_peers=False):
    """Yields a function that runs a page."""
    write_common(Lab(root / "common"))

    def read(page):
        folder = root / "pages" / manual.name_of(page)
        lab = Lab(folder)
        if page.stem in OWN_FILES:
            OWN_FILES[page.stem](lab)
        if page.parent.name != "walk-throughs":  # Those have only the files that they list.
            write_missing(root / "common", folder)
        environment = server.environment | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        code = "".join(block.code for block in manual.blocks_of(page) if block.runs(with_peers))
        assert not re.search(REACHES_OUT, code), f"{page} needs a `not run` mark"
        needs_own_store = re.search("likeness (admin|stop)", code)
        if needs_own_store:
            environment["LIKENESS_HOME"] = str(root / f"home-of-{page.stem}")
        try:
            command = [python, "-P", manual.__file__, page, *["--peers"] * with_peers]
            subprocess.run(command, cwd=folder, env=environment, check=True, timeout=600)
        finally:
            if needs_own_store:
                run_cli(environment, "stop")

    with Server(root / "home") as server:  # One for all, so that each network is pulled once.
        add_mtcnn(server)
        yield read
    shutil.rmtree(root / "home")


def write_missing(source, folder):
    def copy(original, path):
        if not os.path.exists(path):
            shutil.copy(original, path)

    shutil.copytree(source, folder, copy_function=copy, dirs_exist_ok=True)
