"""Makes a conda channel that holds the staged programs. Run it through ./dev package."""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]

ENVIRONMENT = Path(os.environ["CONDA_PREFIX"])


def linked_libraries(programs: list[Path]) -> set[str]:
    readelf = ["x86_64-conda-linux-gnu-readelf", "--dynamic", *map(str, programs)]
    return set(re.findall(r"\(NEEDED\).*\[(.+)\]", subprocess.check_output(readelf, text=True)))


def run_requirements(programs: list[Path], pins_file: Path) -> list[str]:
    """The packages that the programs link, and the pinned ones among those that these need.

    A pin is kept as it is, since results are stored under the digest of the pinned libraries. Any
    other package may be newer than the one that was linked.
    """
    records = [json.loads(file.read_text()) for file in ENVIRONMENT.glob("conda-meta/*.json")]
    installed: dict[str, Any] = {record["name"]: record for record in records}
    pins = {}
    for pin in yaml.safe_load(pins_file.read_text())["dependencies"]:
        name, version, *build = pin.split("=")
        pins[name] = " ".join([name, f"=={version}", *build])

    libraries = {f"lib/{name}" for name in linked_libraries(programs)}
    linked = [record["name"] for record in records if libraries.intersection(record["files"])]
    needed = list(linked)
    for name in needed:
        further = {re.split("[ <>=]", spec)[0] for spec in installed[name]["depends"]}
        needed += further.intersection(installed).difference(needed)
    return sorted(
        [pins[name] for name in needed if name in pins]
        + [f"{name} >={installed[name]['version']}" for name in linked if name not in pins]
        + [f"__glibc >={installed['sysroot_linux-64']['version']}"]
    )


def digest(folder: Path) -> str:
    """Tells two builds of one version apart, which conda's cache would take for the same."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", type=Path, help="holds bin and share")
    parser.add_argument("pins", type=Path, help="the environment file that built the programs")
    parser.add_argument("channel", type=Path)
    arguments = parser.parse_args()
    stage = arguments.stage.resolve()

    recipe = yaml.safe_load(Path(__file__).with_name("recipe.yaml").read_text())
    version = subprocess.check_output(["likeness", "--version"], text=True).split()[1]
    recipe["package"]["version"] = version
    recipe["build"]["string"] = f"h{digest(stage)}_0"
    recipe["source"] = {"path": str(stage), "use_gitignore": False}
    recipe["requirements"] = {"run": run_requirements(list(stage.glob("bin/*")), arguments.pins)}
    filled = stage.with_name("recipe") / "recipe.yaml"
    filled.parent.mkdir(exist_ok=True)
    filled.write_text(yaml.safe_dump(recipe, sort_keys=False))
    built = stage.with_name("built")
    options = ["--recipe", filled, "--output-dir", built, "--package-format", "conda:6"]
    subprocess.run(["rattler-build", "build", "--quiet", *map(str, options)], check=True)
    # rattler-build leaves its work beside the channel, and the package readable by its owner alone.
    for platform in ("linux-64", "noarch"):
        shutil.copytree(
            built / platform, arguments.channel / platform, copy_function=shutil.copyfile
        )


if __name__ == "__main__":
    main()
