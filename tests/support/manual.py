"""The manual's pages and their code blocks. As a program, runs a page's blocks in this folder.

A page's `sh`, `yaml` and `python` blocks run in order. docs/writing.md lists the marks that
change that. Only the standard library is imported, so any environment's Python can run a page.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
RUNNABLE = {"sh", "yaml", "python"}
NEEDS_PEERS = "needs the peers"
SMALLER = "smaller in the tests: "
FENCE = re.compile(
    r"^(?: *<!-- (?P<mark>[^\n]*) -->\n)?(?P<indent> *)```(?P<language>\w*)\n(?P<code>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)


@dataclass
class Block:
    page: Path
    line: int  # Of its opening fence.
    language: str
    code: str
    mark: str

    def __str__(self):
        return f"{name_of(self.page)}:{self.line}"

    def runs(self, with_peers=False):
        allowed = self.mark in ("", NEEDS_PEERS * with_peers) or self.mark.startswith(SMALLER)
        return self.language in RUNNABLE and allowed

    def as_run(self):
        """Its code, with each "OLD => NEW" of a mark that makes it smaller."""
        code = self.code
        if self.mark.startswith(SMALLER):
            for change in self.mark.removeprefix(SMALLER).split("; "):
                old, new = change.split(" => ")
                assert old in code, f'{self} has no "{old}"'
                code = code.replace(old, new)
        return code


def name_of(page):
    return os.path.relpath(page, ROOT)


def blocks_of(page):
    text = page.read_text()
    return [
        Block(
            page,
            text.count("\n", 0, found.start("code")),
            found["language"],
            re.sub(rf"(?m)^{found['indent']}", "", found["code"]),
            found["mark"] or "",
        )
        for found in FENCE.finditer(text)
    ]


def prose_of(page):
    return FENCE.sub("", page.read_text())


def run_shell(code):
    subprocess.run(["bash", "-euxo", "pipefail", "-c", code], stdin=subprocess.DEVNULL, check=True)


def run_study(block):
    """One that names its file is saved, for a later command to run. Any other runs now."""
    named = re.match(r"# (\S+\.yaml)(, continued)?\n", block.code)
    with open(named[1] if named else "shown.yaml", "a" if named and named[2] else "w") as file:
        file.write(block.as_run())
    if not named:
        run_shell(f"likeness run shown.yaml --out shown-{block.line}")


def run_page(page, with_peers):
    variables = {"__name__": "__main__"}
    for block in blocks_of(page):
        if not block.runs(with_peers):
            continue
        print(f"\n==> {block}", flush=True)
        if block.language == "python":
            # The blank lines make a traceback quote the page.
            exec(compile("\n" * block.line + block.as_run(), page, "exec"), variables)
        elif block.language == "yaml":
            run_study(block)
        else:
            run_shell(block.as_run())


if __name__ == "__main__":
    run_page(Path(sys.argv[1]), with_peers="--peers" in sys.argv)
