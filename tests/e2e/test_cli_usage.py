"""Help, and mistakes that the command line catches without a server."""

import re
import shlex
import subprocess

import pytest

from tests.support.server import BIN, METHODS, POOL, message_class

JOB = POOL.FindExtensionByName("likeness.v1.job")
RULE = POOL.FindExtensionByName("likeness.v1.rule")
FIXED_COMMANDS = ["import", "ls", "show", "export", "rm", "embed", "rdm", "evaluate", "compare"]
FIXED_COMMANDS += ["run", "jobs ls", "jobs wait", "jobs cancel", "stop", "login", "logout"]


@pytest.fixture
def likeness(tmp_path):
    """Runs in an empty folder, against a socket that nothing listens on."""

    def run(*words, status=0):
        done = subprocess.run(
            [BIN / "likeness", *words],
            env={"LIKENESS_SERVER": f"unix:{tmp_path}/none", "LIKENESS_HOME": str(tmp_path / "h")},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == status, done.stderr
        return done.stdout if status == 0 else done.stderr

    return run


def option(descriptor, extension):
    """The descriptor's options, read again with the extensions of the tests' own pool."""
    options = message_class(extension.containing_type.full_name)
    return options.FromString(descriptor.GetOptions().SerializeToString()).Extensions[extension]


def test_the_program_alone_lists_every_command(likeness):
    page = likeness()
    assert page == likeness("--help") == likeness("help")
    assert [
        name for name in [*FIXED_COMMANDS, "serve", "admin"] if f"\n  {name} " not in page
    ] == []


def test_version(likeness):
    assert re.match(r"likeness \d+\.\d+\.\d+ ", likeness("--version"))


@pytest.mark.parametrize("name", FIXED_COMMANDS)
def test_help_has_examples_that_use_real_flags(likeness, name):
    page = likeness(*name.split(), "--help")
    examples = re.findall(r"^  likeness (.*)$", page, re.MULTILINE)
    assert examples
    for example in examples:
        for flag in (word for word in shlex.split(example) if word.startswith("--")):
            assert re.search(rf"^  {flag}\s", page + likeness(), re.MULTILINE), example


def test_every_field_of_every_job_is_a_flag_with_its_default(likeness):
    jobs = {option(method, JOB).command: method for method in METHODS.values()}
    by_other_means = {
        "request_id",
        "content",
        "operation",
        "files",
        "study",
        "file_name",
        "uploads",
    }
    assert "evaluate" in jobs
    for command in jobs.keys() - {""}:
        group = ["models"] if command in ("pull", "add", "fine-tune") else []
        typed = command.replace("faces-", "faces ").split()
        page = " ".join(likeness(*group, *typed, "--help").split())
        for field in jobs[command].input_type.fields:
            if field.name in by_other_means:
                continue
            rule = option(field, RULE)
            flag = rule.flag or field.name.replace("_", "-")
            if rule.default_value == "true":
                assert f" --no-{flag} " in page
            else:
                assert f" --{flag} " in page
                assert not rule.default_value or f"default {rule.default_value}" in page
        assert "--timeout SECONDS Give the job up" in page
    assert "--data DATA The participants' RDMs" in " ".join(likeness("evaluate", "-h").split())


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("evalute", 'Did you mean "evaluate"?'),
        ("wait 1", 'Did you mean "jobs wait"?'),
        ("jobs cancle 1", 'Did you mean "jobs cancel"?'),
        ("jobs", "jobs wait"),
        ("admin", "admin tokens create"),
        ("admin tokens", "admin tokens revoke"),
        ("admin token ls", 'Did you mean "admin tokens"?'),
        ("admin tokens crate x", 'Did you mean "admin tokens create"?'),
        ("tokens ls", 'Did you mean "admin tokens"?'),
        ("ls --patience soon", "not a number of seconds"),
        ("login nowhere", "HOST:PORT"),
        ("login unix:/x", "need none"),
        ("--verison", 'Did you mean "--version"?'),
        ("evaluate --modle x", 'Did you mean "--model"?'),
        ("evaluate --permut=5", 'Did you mean "--permutations"?'),
        ("evaluate --measure pearsn", 'Did you mean "pearson"?'),
        ("evaluate --seed one", '--seed: "one" is not a whole number'),
        ("evaluate --seed 1 --seed 2", "--seed may be given only once"),
        ("evaluate --out --json", "--out needs a value"),
        ("evaluate --out ''", "--out needs a value"),
        ("evaluate --data", "DATA missing"),
        ("import rdm x.csv", 'Did you mean "rdms"?'),
        ("import rdms", "PATH... is missing"),
        ("show", "NAME is missing"),
        ("rdm a b", '"b" is one argument too many'),
        ("rdm a --features b", "not both"),
        ("rdm missing.npy", '"missing.npy": no such file'),
        ("compare a=./missing", '"./missing": no such file'),
        ("rdm a --out nowhere/x.npy", '--out: Cannot write in "nowhere"'),
        ("rdm a --out x", "needs an extension"),
        ("export a", "--out"),
        ("run study.yaml", "--out DIR"),
        ("run study.yaml --check", "no such file"),
        ("ls --server nowhere", "HOST:PORT or unix:PATH"),
        ("ls --token 'a\nb'", "token may hold only"),
    ],
)
def test_a_mistake_exits_with_2_and_says_what_to_change(likeness, words, expected):
    assert expected in likeness(*shlex.split(words), status=2)


def test_a_server_that_is_not_there_exits_with_1(likeness, tmp_path):
    assert f"unix:{tmp_path}/none is unavailable" in likeness("ls", status=1)
    assert not (tmp_path / "h").exists()


def test_control_characters_in_an_error_are_escaped(likeness):
    message = likeness("rdm", "./\x1b[2J\u009b\u202ex.npy", status=2)
    assert not set(message) & set("\x1b\u009b\u202e")
    assert "x.npy" in message
