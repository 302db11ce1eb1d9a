"""Gives each page of the manual a folder and a project of its own, and runs it there."""

import contextlib
import os
import re
import shutil
import subprocess
import sys

from tests.support import manual
from tests.support.faces import mtcnn_folder
from tests.support.manual_files import Lab, write_common
from tests.support.manual_pages import OWN_FILES
from tests.support.server import BIN, ROOT, Server, run_cli

REACHES_OUT = r"\b(pip install|likeness login|micromamba|conda |curl |git clone|sudo |docker )"
PYTHON_WITH_THE_CLIENT = ROOT / "build/python/bin/python"
MTCNN = "facenet/facenet_pytorch/data"
# What other pages tell a reader to add once. A page that names one finds it stored.
ADDED = [
    # Its name, architecture and file, and the words of a page that needs it.
    ("mtcnn", "mtcnn", MTCNN, "align|detect|invert|faces.train"),
    ("ffhq", "stylegan2", "stylegan2-ffhq-config-f.pt", r"generator\W+ffhq"),
    ("e4e", "e4e", "e4e_ffhq_encode.pt", r"(generator|encoder)\W+e4e"),
]


@contextlib.contextmanager
def reader_of_the_manual(root, with_peers=False):
    """Yields a function that runs a page, and returns its folder."""
    common = root / "common"
    write_common(Lab(common))
    shutil.copytree(mtcnn_folder(), common / MTCNN)

    def read(page):
        name = f"{page.parent.name}-{page.stem}".lower().replace("_", "-")[-60:].strip("-")
        code = "".join(it.as_run() for it in manual.blocks_of(page) if it.runs(with_peers))
        assert not re.search(REACHES_OUT, code), f"{page} needs a `not run` mark"
        lab = Lab(root / name)
        if page.stem in OWN_FILES:
            OWN_FILES[page.stem](lab)
        if page.parent.name != "walk-throughs":  # Those have only the files that they list.
            write_missing(common, lab.folder)

        environment = server.environment | {"PATH": f"{BIN}:{os.environ['PATH']}"}
        needs_own_store = re.search("likeness (admin|stop)", code)
        if needs_own_store:
            environment["LIKENESS_HOME"] = str(root / f"home-of-{name}")
        else:
            environment["LIKENESS_PROJECT"] = name
        for model, architecture, file, words in ADDED:
            if re.search(words, code):
                flags = ["--name", model, "--architecture", architecture]
                run_cli(environment, "models", "add", common / file, *flags)

        has_client = with_peers or "import likeness" not in code
        python = sys.executable if has_client else PYTHON_WITH_THE_CLIENT
        try:
            command = [python, "-P", manual.__file__, page, *["--peers"] * with_peers]
            subprocess.run(command, cwd=lab.folder, env=environment, check=True, timeout=600)
        finally:
            if needs_own_store:
                run_cli(environment, "stop")
        return lab.folder

    with Server(root / "home") as server:  # One for all, so that each network is pulled once.
        yield read
    shutil.rmtree(root / "home")


def write_missing(source, folder):
    def copy(original, path):
        if not os.path.exists(path):
            shutil.copy(original, path)

    shutil.copytree(source, folder, copy_function=copy, dirs_exist_ok=True)
