"""What can be checked of the manual without running it: links, commands, flags and studies."""

import ast
import functools
import itertools
import re
import shlex
from urllib.parse import unquote

import pytest
import yaml

from docs.tools import reference
from tests.support.manual import (
    NEEDS_PEERS,
    PAGES,
    ROOT,
    RUNNABLE,
    SMALLER,
    blocks_of,
    name_of,
    prose_of,
)
from tests.support.server import run_cli

ALL_PAGES = [*PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("examples/**/README.md"))]
ONLY_SHOWN = {"text", "console", "csv", "json", "r", "matlab", "go", "js"}
STUDY_KEYS = {"title", "description", "stimuli", "data", "models", "evaluate", "compare", "steps"}
OPERATORS = "();|&<>\n"
each_page = pytest.mark.parametrize("page", ALL_PAGES, ids=name_of)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)$", prose_of(page))
    plain = [re.sub(r"\]\(.*?\)|[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]
    repeats = [plain[:place].count(anchor) for place, anchor in enumerate(plain)]
    return {f"{anchor}-{n}" if n else anchor for anchor, n in zip(plain, repeats, strict=True)}


def links_of(page):
    """Each file of ours that it links to, with the anchor."""
    without_code = re.sub(r"`[^`]*`", "", prose_of(page))
    for link in re.findall(r'(?:\]\(|<img src=")(?!\w+:)([^)"]+)', without_code):
        path, _, anchor = unquote(link).partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@functools.cache
def help_of(*command):
    return run_cli({}, *command, "--help").stdout


def commands_in(shell):
    """The words after each `likeness` that is a command, and no name of a chart or the like."""
    shell = re.sub(r"(?m)(^|\s)#\s.*$", "", shell.replace("\\\n", " "))
    lexer = shlex.shlex(shell, posix=True, punctuation_chars=OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    for _, group in itertools.groupby(lexer, lambda word: bool(word.strip(OPERATORS))):
        words = list(group)
        for place, (word, following) in enumerate(itertools.pairwise(words)):
            begins = place == 0 or f"\n  {following} " in help_of()
            if begins and re.fullmatch("(.*bin/)?likeness", word):
                yield words[place + 1 :]


def mistakes_in(words):
    """An unknown command fails at once. Words in capitals stand for any."""
    command = []
    for word in itertools.takewhile(re.compile(r"[a-z][a-z-]*").fullmatch, words):
        if re.search(r"(?m)^Usage: likeness [a-z ]*COMMAND", help_of(*command)):
            command.append(word)
    usage = help_of(*command) + help_of()
    for word, following in itertools.pairwise([*words, ""]):
        flag = word.partition("=")[0]
        if not re.fullmatch(r"--[a-z][a-z0-9-]*", flag) or flag == "--help":
            continue
        entry = re.search(rf"(?ms)^ +{flag}(?![\w-])( CHOICE)?(.*?)(?=^ +--|^\S|\Z)", usage)
        if not entry:
            yield f"likeness {' '.join(command)} has no {flag}"
        elif entry[1] and re.match("[a-z]", following):
            for choice in set(following.split(",")) - set(re.findall(r"(?m)^ {6}(\S+)", entry[2])):
                yield f"likeness {' '.join(command)} {flag} has no {choice}"


def test_mistaken_commands_are_noticed():
    shell = """
        helm install likeness chart --set x=1   # likeness rdm --nothing
        job=$(likeness jobs wait 1 --otu x) && /opt/bin/likeness rdm x.npy \\
          --distance cosin --json | sort --reverse
    """
    assert [mistake for words in commands_in(shell) for mistake in mistakes_in(words)] == [
        "likeness jobs wait has no --otu",
        "likeness rdm --distance has no cosin",
    ]
    with pytest.raises(AssertionError, match="There is no command"):
        list(mistakes_in(["models", "push"]))


@each_page
def test_commands_and_flags_exist(page):
    shown = [" ".join(it.split()) for it in re.findall(r"`([^`]*)`", prose_of(page))]
    shown = [span for span in shown if span.startswith("likeness ")]
    for block in blocks_of(page):
        if block.language in ("sh", "console"):
            typed = re.findall(r"(?m)^\$ (.*)", block.code)
            shown += typed if block.language == "console" else [block.code]
    commands = [words for shell in shown for words in commands_in(shell)]
    assert [mistake for words in commands for mistake in mistakes_in(words)] == []


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        assert target.exists() and target.is_relative_to(ROOT)
        assert not anchor or anchor in anchors_of(target), f"{name_of(target)}#{anchor}"


def test_the_readme_lists_every_page():
    readme = ROOT / "README.md"
    listed = {target for target, _ in links_of(readme)} | {readme}
    assert [page for page in PAGES if page not in listed and page.parent != reference.FOLDER] == []


def test_the_command_lines_page_names_every_command():
    listed = help_of().partition("\nCommands:")[2].partition("\n\n")[0]
    commands = set(re.findall(r"(?m)^  ([a-z-]+)", listed))
    named = set(re.findall(r"`([a-z-]+)", prose_of(ROOT / "docs/cli.md")))
    assert {"init", "faces"} < commands and commands - named == set()


def test_every_block_is_run_or_says_why_not():
    for block in itertools.chain.from_iterable(map(blocks_of, PAGES)):
        assert block.language in RUNNABLE | ONLY_SHOWN, f"{block} needs a language"
        assert re.fullmatch(f"|{NEEDS_PEERS}|{SMALLER}.+ => .+|not run: .+", block.mark), str(block)


def test_blocks_that_are_not_run_are_well_formed(server):
    for block in itertools.chain.from_iterable(map(blocks_of, PAGES)):
        if block.mark and block.language == "python":
            ast.parse(block.code, str(block))
        elif block.mark and block.language == "yaml":
            keys = list(yaml.safe_load(block.code))
            if keys[0] in STUDY_KEYS:  # The chart's values are YAML too.
                server.call("CheckStudy", study=block.code, file_name=str(block))


def test_the_api_reference_is_that_of_the_protos():
    kept = {path.name: path.read_text() for path in reference.FOLDER.iterdir()}
    stale = {name for name, _ in kept.items() ^ reference.pages().items()}
    assert not stale, "docs/reference is stale. Run `./dev docs`, and commit what it writes."


def test_the_api_reference_has_the_defaults_and_limits_that_the_command_line_shows():
    page = reference.pages()["statistics.md"].partition("## StatisticsService.Evaluate")[2]
    assert "Command: `likeness evaluate`." in page
    assert "| `resamples` | int32 | `1000` | 2 to 1,000,000 | The number of bootstrap" in page
    assert "[default 1000; at least 2; at most 1000000]" in " ".join(help_of("evaluate").split())
    assert "| `models` (`--model`) | repeated [Input](data.md#input) of rdms | required |" in page
