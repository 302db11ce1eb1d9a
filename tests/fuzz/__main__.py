"""./dev fuzz [TARGET] [SECONDS]. Seeds, corpora and findings are in build/fuzz."""

import os
import subprocess
import sys

from tests.fuzz.seeds import FOLDER, SEEDS, write_seeds
from tests.support.server import ROOT

ADDRESS_OPTIONS = [
    "detect_leaks=0",  # The readers in likeness-parse leave it to their exit to free memory.
    "quarantine_size_mb=32",
    # A larger `new` is a fault. A library's `malloc` fails, as under the limits of likeness-parse.
    "max_allocation_size_mb=128",
    "allocator_may_return_null=1",
]
ENVIRONMENT = {
    "ASAN_OPTIONS": ":".join(ADDRESS_OPTIONS),
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
}


def survives(target, seconds):
    corpus = FOLDER / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    limits = [f"-max_total_time={seconds}", "-timeout=10"]
    output = [f"-artifact_prefix={FOLDER}/{target}-", "-verbosity=0", "-print_final_stats=1"]
    print(f"Fuzzing {target}", flush=True)
    fuzzer = subprocess.run(
        [ROOT / "build/tests/fuzzer", *limits, *output, corpus, SEEDS / target],
        env=ENVIRONMENT | os.environ | {"LIKENESS_FUZZ_TARGET": target},
        check=False,
    )
    return fuzzer.returncode == 0


def main(arguments):
    seconds = arguments.pop() if arguments and arguments[-1].isdigit() else 60
    if not SEEDS.exists():
        write_seeds()
    targets = sorted(folder.name for folder in SEEDS.iterdir())
    if not set(arguments) <= set(targets):
        sys.exit(f"The targets are {', '.join(targets)}.")
    failed = [target for target in arguments or targets if not survives(target, seconds)]
    if failed:
        sys.exit(f"Faults in {', '.join(failed)}. Their inputs are in {FOLDER}.")


main(sys.argv[1:])
