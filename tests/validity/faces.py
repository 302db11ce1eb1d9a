"""Prints the table of docs/generation.md: whether faces come back from their embeddings alone.

A small generator is fitted to photos. A mapper learns from its faces, as a real network embeds
them, and is checked on faces that it has not seen. So is a mapper trained on shuffled pairs.
"""

import argparse
import sys
from pathlib import Path

import torch

from tests.support.embedding import upload_images
from tests.support.faces import add_mtcnn
from tests.support.server import ROOT, SHARED_DATA, Server, columns
from tests.support.synthesis import add_generator, download_files
from tests.validity.small_generator import SIZES, fit_generator

UNSEEN_EVERY = 6  # Of the photos, which the generator is not fitted to.


def save_aligned(server, photos, folder):
    add_mtcnn(server)
    stimuli = upload_images(server, photos)
    result = server.run(
        "AlignFaces", stimuli=stimuli, align="ALIGNMENT_FFHQ", face_size=SIZES["side"]
    )
    paths = [folder / f"{photo.stem}.png" for photo in photos]
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in zip(paths, download_files(server, result.outputs[0]), strict=True):
        path.write_bytes(content)
    return paths


def check(server, mapper, sheet, **options):
    """Saves the contact sheet. Gives a row for the mapper's network, and one for the judge."""
    result = server.run("CheckMapper", mapper=mapper, **options)
    outputs = {output.name: output for output in result.outputs}
    sheet.write_bytes(download_files(server, outputs["sheet"])[0])
    scores, agreement = columns(result.outputs[0]), columns(outputs["agreement"])
    measures = zip(scores["network"], scores["measure"], strict=True)
    figures = dict(zip(measures, zip(scores["value"], scores["p"], strict=True), strict=True))
    return [
        {
            "network": network,
            "faces": round(scores["n"][0]),
            "first": figures[network, "first"][0],
            "p": figures[network, "first"][1],
            "rank": figures[network, "median_rank"][0],
            "agreement": value,
        }
        for network, value in zip(agreement["network"], agreement["value"], strict=True)
    ]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    lu_ku = sorted(SHARED_DATA.glob("lu-ku/stimuli/stimuli_[fu]*"))
    parser.add_argument("photos", nargs="*", type=Path, default=lu_ku, help="of a face each")
    parser.add_argument("--model", default="dinov2-small")
    parser.add_argument("--judge", default="resnet50")
    parser.add_argument("--samples", type=int, default=3000, help="for the mapper to learn from")
    parser.add_argument("--steps", type=int, default=1500, help="of the generator's fit")
    parser.add_argument("--out", type=Path, default=ROOT / "build/faces", help="keeps the fit")
    options = parser.parse_args()
    if len(options.photos) < 40:
        parser.error("Name 40 photos or more.")
    return options


def main():
    options = parse_options()
    rows = {}
    with Server(options.out / "home") as server:
        aligned = save_aligned(server, options.photos, options.out / "aligned")
        unseen = aligned[::UNSEEN_EVERY]
        checkpoint = options.out / "generator.pt"
        if not checkpoint.exists():
            fitted_to = [path for path in aligned if path not in unseen]
            torch.save(fit_generator(fitted_to, options.steps), checkpoint)
        generator = add_generator(server, checkpoint)
        networks = {"generator": generator, "judge": {"name": options.judge}}
        faces = {"sampled": {"samples": 100}, "photos": {"stimuli": upload_images(server, unseen)}}
        for pairs in ("true", "shuffled"):
            trained = server.run(
                "TrainMapper",
                generator=generator,
                model={"name": options.model},
                samples=options.samples,
                shuffled=pairs == "shuffled",
            )
            mapper = {"digest": trained.outputs[0].digest}
            for kind, source in faces.items():
                sheet = options.out / f"{pairs}-{kind}.svg"
                rows[pairs, kind] = check(server, mapper, sheet, **networks, **source)

    print("| Pairs | Faces | Judged by | Retrieved first | p | Median rank | RDM agreement |")
    print("|---|---|---|--:|--:|--:|--:|")
    for (pairs, kind), judgements in rows.items():
        for row in judgements:
            line = "{faces} {kind} | {network} | {first:.0%} | {p:.4f} | {rank:g} | {agreement:.2f}"
            print(f"| {pairs} | {line.format(kind=kind, **row)} |")
    print(f"The contact sheets are in {options.out}.")
    if rows["true", "sampled"][0]["first"] < 0.5:
        sys.exit("Under half of the faces retrieved their originals first.")
    if rows["shuffled", "sampled"][0]["first"] > 0.05:  # Guessing does once in 2,000 tries.
        sys.exit("The mapper of shuffled pairs beat chance.")


if __name__ == "__main__":
    main()
