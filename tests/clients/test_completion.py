"""Completion, as the program offers it and as real shells apply it at the Tab key."""

import os
import pty
import re
import select
import subprocess

import pytest

from tests.support.server import BIN, POOL, run_cli

AWKWARD = "zz $(touch ran) `touch ran`;.npy"


@pytest.fixture
def environment(tmp_path):
    """No server starts, or its home would be there."""
    path = f"{BIN}:{os.environ['PATH']}"
    yield {"PATH": path, "HOME": str(tmp_path), "LIKENESS_HOME": str(tmp_path / "home")}
    assert not (tmp_path / "home").exists()


@pytest.fixture
def offer(environment):
    def ask(line):
        kind, *lines = run_cli(environment, "__complete", *line.split(" ")).stdout.splitlines()
        return kind == "files", {each.split("\t")[0] for each in lines}

    return ask


def test_every_command_and_flag_of_the_help_is_offered(environment, offer):
    def commands(group):
        for word in offer(group)[1]:
            page = run_cli(environment, *group.split(), word, "--help").stdout
            if f"Usage: likeness {group}{word} COMMAND" in page:
                yield from commands(f"{group}{word} ")
            else:
                yield group + word, page

    overview = run_cli(environment).stdout
    listed, common = overview.split("Commands:")[1].split("Flags of every command:")
    assert offer("")[1] == set(re.findall(r"^  ([a-z-]+)", listed, re.MULTILINE))
    pages = dict(commands(""))
    assert {"rdm", "models ls", "admin tokens create"} < pages.keys()
    del pages["serve"]  # Its flags are another program's.
    for name, page in pages.items():
        flags = set(re.findall(r"^  (--[a-z0-9-]+)(?= |$)", page + common, re.MULTILINE))
        assert offer(f"{name} --")[1] == flags - {"--version"} | {"--help"}, name


def test_choices_are_the_values_of_the_enum(offer):
    values = POOL.FindEnumTypeByName("likeness.v1.Measure").values[1:]
    spelt = {value.name.removeprefix("MEASURE_").lower().replace("_", "-") for value in values}
    assert offer("evaluate --measure ") == offer("evaluate --measure=") == (False, spelt)


@pytest.mark.parametrize(
    "line, files, words",
    [
        ("--project rdm models p", False, {"pull"}),
        ("help jobs w", False, {"wait"}),
        ("nonsense ", False, set()),
        ("import rd", False, {"rdms"}),
        ("import --name x rdms rd", True, set()),
        ("embed --model resnet", True, {"resnet18", "resnet50"}),
        ("models pull vgg1", True, {"vgg16"}),
        ("faces sample --generator g", True, set()),  # Not gpt2.
        ("models add vgg1", True, set()),
        ("models ls vgg1", False, {"vgg16"}),
        ("evaluate --model resnet", True, set()),  # This one takes an RDM.
        ("evaluate --model a b", True, set()),
        ("evaluate --seed ", False, set()),
        ("evaluate --seed 1 --model a --se", False, {"--server"}),
        ("evaluate --model a --mod", False, {"--model"}),
        ("rdm -- --dis", True, set()),
        ("run ", True, set()),
        ("export x --out ", True, set()),
        ("show ", False, set()),
        ("completion ", False, {"bash", "fish", "zsh"}),
    ],
)
def test_what_is_offered_depends_on_the_place(offer, line, files, words):
    assert offer(line) == (files, words)


def test_an_unknown_shell_is_refused(environment):
    assert "bash, zsh or fish" in run_cli(environment, "completion", "csh", status=2).stderr


# Each shows its arguments in place of running. The scripts call the program, not the function.
SHELLS = {
    "bash": (
        ["--norc"],
        "source <(likeness completion bash); likeness() { printf '<%s>' \"$@\"; echo END$?; }",
    ),
    "zsh": (
        ["--no-rcs"],
        "autoload compinit; compinit -u -D; source <(likeness completion zsh); "
        "likeness() { printf '<%s>' \"$@\"; echo END$?; }",
    ),
    "fish": (
        ["--no-config", "--features=no-query-term"],
        "likeness completion fish | source; "
        "function likeness; printf '<%s>' $argv; echo END$status; end",
    ),
}
KEYS = {
    "evalu\t--measure spear\t--boots\tno\t": "<evaluate><--measure><spearman><--bootstrap><none>",
    "models pu\tdinov2-s\t": "<models><pull><dinov2-small>",
    "rdm --distance=correl\tzz\t": f"<rdm><--distance=correlation><{AWKWARD}>",
    "evaluate --model mine=peo\t": "<evaluate><--model><mine=people.mat>",
    "evaluate --seed peo\t": "<evaluate><--seed><peo>",
    "rdm '$(touch ran)' --dista\t": "<rdm><$(touch ran)><--distance>",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(environment, tmp_path, shell):
    for name in (AWKWARD, "people.mat"):
        (tmp_path / name).touch()
    options, setup = SHELLS[shell]
    keyboard, terminal = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", shell, *options, "-i"],
        env=environment | {"TERM": "dumb"},
        cwd=tmp_path,
        **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
    )

    def enter(keys):
        os.write(keyboard, f"{keys}\n".encode())
        screen = ""
        while "END0" not in screen:
            assert select.select([keyboard], [], [], 60)[0], screen
            screen += os.read(keyboard, 1 << 16).decode(errors="replace")
        return screen

    try:
        enter(f"{setup}; likeness")
        for keys, arguments in KEYS.items():
            assert f"{arguments}END0" in enter(f"likeness {keys}")
    finally:
        process.kill()
        process.wait()
        os.close(keyboard)
        os.close(terminal)
    assert not (tmp_path / "ran").exists()
