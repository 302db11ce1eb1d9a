"""Unpacks images/ and categories.csv from the published MATLAB file, into that file's folder."""

import argparse
import csv
from pathlib import Path

from PIL import Image
from scipy.io import loadmat  # type: ignore[import-untyped]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="Kriegeskorte_Neuron2008_supplementalData.mat")
    path = parser.parse_args().file
    if not path.is_file():
        parser.error(f"There is no {path}. The README beside this script says where to get it.")
    published = loadmat(path, simplify_cells=True)
    if "stimuli_92objs" not in published:
        parser.error(f"{path} has no images. Give Kriegeskorte_Neuron2008_supplementalData.mat.")
    (path.parent / "images").mkdir(exist_ok=True)
    rows = [["image", "category", *published["categoryLabels"]]]
    stimuli = zip(published["stimuli_92objs"], published["categoryVectors"], strict=True)
    # The numbers keep the published order, which is also that of the RDMs' rows.
    for number, (stimulus, memberships) in enumerate(stimuli, start=1):
        name = f"{number:02}.png"
        Image.fromarray(stimulus["image"]).save(path.parent / "images" / name)
        rows.append([name, stimulus["category"], *memberships])
    with (path.parent / "categories.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    print(f"Wrote {len(rows) - 1} images and categories.csv in {path.parent}.")


if __name__ == "__main__":
    main()
