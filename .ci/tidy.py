"""Runs clang-tidy on each source file (or those named), skipping any that has passed unchanged."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PREFIX = Path(os.environ["CONDA_PREFIX"])
PASSED = Path(os.environ["LIKENESS_DEV_CACHE"]) / "tidy"


def fingerprint(command: str) -> str:
    """Covers the checks, the flags, the file and every project header that it includes."""
    words = shlex.split(command)
    output = words.index("-o")
    del words[output : output + 2]
    rule = subprocess.run([*words, "-MM"], cwd=BUILD, check=True, capture_output=True, text=True)
    digest = hashlib.sha256(command.replace(str(ROOT), "").encode())
    for path in ["../.clang-tidy", *shlex.split(rule.stdout.replace("\\\n", " "))[1:]]:
        digest.update((BUILD / path).read_bytes())
    return digest.hexdigest()


def passes(entry: dict[str, str]) -> bool:
    stamp = PASSED / fingerprint(entry["command"])
    if stamp.exists():
        return True
    # Clang must read the standard library that GCC compiles against.
    toolchain = [
        "--target=x86_64-conda-linux-gnu",
        f"--gcc-toolchain={PREFIX}",
        f"--sysroot={PREFIX}/x86_64-conda-linux-gnu/sysroot",
        f"-isystem{PREFIX}/include",
        "-Wno-unknown-warning-option",
        "-Wno-c23-extensions",
    ]
    tidy = subprocess.run(
        ["clang-tidy", "--quiet", f"-p={BUILD}", entry["file"]]
        + [f"--extra-arg={flag}" for flag in toolchain],
        check=False,
        capture_output=True,
        text=True,
    )
    if tidy.returncode != 0:
        print(tidy.stdout or tidy.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    wanted = [Path(name).resolve() for name in sys.argv[1:]] or [ROOT]
    entries = [
        entry
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if not Path(entry["file"]).is_relative_to(BUILD)
        and any(Path(entry["file"]).is_relative_to(path) for path in wanted)
    ]
    PASSED.mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, entries)).count(False)
    print(f"clang-tidy: {len(entries)} files, {failures} with findings")
    return 1 if failures or not entries else 0


if __name__ == "__main__":
    sys.exit(main())
