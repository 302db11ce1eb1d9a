"""Latents in the files that e4e, projectors and people's own scripts write."""

import io
import zipfile

import numpy as np
import pytest
import torch
from PIL import Image

from tests.e2e.torch_files import saved
from tests.support.server import JobError, Server

W_PLUS = torch.randn(3, 8, 24, generator=torch.manual_seed(0))
W = W_PLUS[:, 0]  # A view with gaps.
NAMES = ["10.png", "2.jpg", "1.png"]
IDS, BY_ID = ["1", "2", "10"], [2, 1, 0]


def imported(server, path, **options):
    output = server.import_path("latents", path, **options)
    return server.read_array(output), list(output.data.array.dimensions[0].labels)


def projected(latents):
    """As rosinality's projector.py saves them."""
    noise = [torch.ones(1, 1, 4, 4), torch.ones(1, 1, 8, 8)]
    return {
        f"/data/photos/{name}": {"img": torch.ones(3, 8, 8), "latent": latent, "noise": noise}
        for name, latent in zip(NAMES, latents, strict=False)
    }


# What is saved, the latents that it means, and their ids.
FORMS = {
    "tensor": (W_PLUS, W_PLUS, []),
    "parameter": (torch.nn.Parameter(W_PLUS), W_PLUS, []),
    "half": (W_PLUS.half(), W_PLUS.half(), []),
    "slice": (W_PLUS[1:, 2], W_PLUS[1:, 2], []),
    "expanded": (W[:, None].expand(-1, 8, -1), W[:, None].expand(-1, 8, -1), []),
    "list": ([each[None].double() for each in W_PLUS], W_PLUS, []),
    "list of views": (list(W_PLUS.mT.contiguous().mT), W_PLUS, []),
    "list of one batch": ([W_PLUS.mT.contiguous().mT], W_PLUS, []),
    "large numbers as ids": (
        {"w": W_PLUS, "ids": list(torch.tensor([20270111, 20270105, 20270101]))},
        W_PLUS[BY_ID],
        ["20270101", "20270105", "20270111"],
    ),
    "one entry": ({"latent": W_PLUS, "steps": 1000}, W_PLUS, []),
    "with ids": ({"w": list(W_PLUS), "files": NAMES}, W_PLUS[BY_ID], IDS),
    "by name": (dict(zip(NAMES, W_PLUS[:, None], strict=True)), W_PLUS[BY_ID], IDS),
    "projector": (projected(W), W[BY_ID], IDS),
    "projector of one": (projected(W_PLUS[:1]), W_PLUS[:1], ["10"]),
}


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_torch_file(server, tmp_path, form, zipped):
    content, meant, ids = FORMS[form]
    (tmp_path / "latents.pt").write_bytes(saved(content, zipped=zipped))
    latents, labels = imported(server, tmp_path / "latents.pt")
    np.testing.assert_array_equal(latents, meant.float().numpy(), strict=True)
    assert labels == ids


def test_an_archive_with_a_latent_for_each_name(server, tmp_path):
    np.savez(tmp_path / "w.npz", **dict(zip(NAMES, W_PLUS.numpy(), strict=True)))
    latents, labels = imported(server, tmp_path / "w.npz")
    assert (latents == W_PLUS[BY_ID].numpy()).all() and labels == IDS


def test_z_beside_w_is_not_taken_for_two_faces(server, tmp_path):
    torch.save({"z": -W, "w": W}, tmp_path / "both.pt")
    with pytest.raises(JobError, match="several variables.*--variable"):
        imported(server, tmp_path / "both.pt")
    assert (imported(server, tmp_path / "both.pt", variable="w")[0] == W.numpy()).all()


def test_a_folder_with_a_file_for_each_face(server, tmp_path):
    np.save(tmp_path / "10.npy", W_PLUS[0])
    torch.save(W_PLUS[1:2], tmp_path / "2.pt")
    np.savez(tmp_path / "1.npz", w=W_PLUS[2:])  # As NVIDIA's projector.py saves one.
    Image.new("RGB", (4, 4)).save(tmp_path / "1.png")
    latents, labels = imported(server, tmp_path)
    assert (latents == W_PLUS[BY_ID].numpy()).all() and labels == IDS

    np.save(tmp_path / "all.npy", W_PLUS)
    with pytest.raises(JobError, match="all.npy: It holds 3 x 8 x 24 elements. Several files"):
        imported(server, tmp_path)


@pytest.mark.parametrize(
    ("names", "differs"), [(NAMES, True), (["a.png", "b.png", "c.png"], False)]
)
def test_images_that_e4e_would_sort_otherwise_are_refused(server, tmp_path, names, differs):
    (tmp_path / "photos").mkdir()
    for shade, name in enumerate(names):
        Image.new("L", (4, 4), 50 * shade).save(tmp_path / "photos" / name)
    torch.save(W_PLUS, tmp_path / "latents.pt")
    flags = "--stimuli", tmp_path / "photos", "--name", "in-order"
    done = server.cli("import", "latents", tmp_path / "latents.pt", *flags, status=2 * differs)
    assert ("otherwise than Likeness" in done.stderr) == differs


def test_latents_and_their_ids_stay_within_the_memory_budget(tmp_path):
    many = torch.zeros(20_000)[:2].expand(500_000, 2)
    torch.save({"w": many, "ids": many[:, 0]}, tmp_path / "many.pt")
    torch.save({"w": W, "notes": [[] for _ in range(150_000)]}, tmp_path / "wordy.pt")
    (tmp_path / "each").mkdir()
    for name in "abc":
        np.savez_compressed(tmp_path / "each" / name, w=np.zeros(800_000, np.float32))
    with Server(tmp_path / "home", LIKENESS_MEMORY_BUDGET="16MB") as small:
        with pytest.raises(JobError, match='Reading ids from "ids" needs'):
            imported(small, tmp_path / "many.pt")
        with pytest.raises(JobError, match="c.npz: .*holding it and the files before it needs"):
            imported(small, tmp_path / "each")
        with pytest.raises(JobError, match="pickle needs more memory than the budget"):
            imported(small, tmp_path / "wordy.pt")


def deeply_nested():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("latents/data.pkl", b"\x80\x02)" + b"\x85" * 900_000 + b".")
    return file.getvalue()


def holds_itself():
    loop = {}
    loop.update(dict.fromkeys(range(1000), loop))
    return loop


REFUSALS = {
    "holds code": lambda: saved(torch.nn.Linear(2, 2)),
    "not a file that torch.save wrote": lambda: b"1,2,3\n",
    "truncated": lambda: saved(W_PLUS)[:1500],
    r"BF16; convert it with float\(\)": lambda: saved(W_PLUS.bfloat16()),
    "torch.as_tensor": lambda: saved(W_PLUS.numpy()),
    "torch.cat": lambda: saved([W_PLUS[:2], W_PLUS[2:]]),
    "empty": lambda: saved(W_PLUS[:0]),
    "holds nothing": lambda: saved({}),
    "several variables": lambda: saved({"a": W_PLUS[0], "b": W}),
    'both have the id "a"': lambda: saved({"a.png": W[0], "a.jpg": W[1]}),
    "Convert keys": lambda: saved({(1, 2): W}),
    "repeat a few values": lambda: saved(W[0].expand(10**12, -1)),
    "no numbers to read": deeply_nested,
    "over 200000 entries": lambda: saved(holds_itself()),
    "keys and texts take over": lambda: saved({"w": W, "notes": ["x" * 1000] * 100_000}),
    "a file may hold": lambda: saved(torch.zeros(200_000)[:2].expand(11_000_000, 2)),
    "latents as one tensor": lambda: b"\x80\x02" + b"]" * 1_100_000,
}


@pytest.mark.parametrize("words", REFUSALS)
def test_other_torch_files_are_refused_with_the_remedy(server, tmp_path, words):
    (tmp_path / "latents.pt").write_bytes(REFUSALS[words]())
    with pytest.raises(JobError, match=f"latents.pt: .*{words}"):
        imported(server, tmp_path / "latents.pt")
