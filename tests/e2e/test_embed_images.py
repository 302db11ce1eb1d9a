"""Decoding and resizing, seen through the pixel model. Pillow gives the expected values."""

import struct
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from tests.support.embedding import draw_photo, embed, refusal, run_embed, save_photos
from tests.support.server import JobError

RNG = np.random.default_rng(2)
PHOTO = draw_photo(RNG, 131, 97)
ALPHA = Image.fromarray(RNG.integers(0, 256, (97, 131), np.uint8))


def assert_shows(server, paths, expected, **fields):
    rows = embed(server, paths, "pixels", **fields)[""]
    for row, image in zip(rows, expected, strict=True):
        np.testing.assert_array_equal(row, np.asarray(image).transpose(2, 0, 1).ravel())


def saved(image, path, **options):
    image.save(path, **options)
    return path


def on_background(image, colour):
    background = Image.new("RGBA", image.size, colour)
    return Image.alpha_composite(background, image.convert("RGBA")).convert("RGB")


def photo_in(mode):
    image = PHOTO.convert(mode.removesuffix("A"))
    if mode.endswith("A"):
        image.putalpha(ALPHA)
    return image


FILES = [
    *(("jpg", mode, {}) for mode in ("RGB", "L", "CMYK")),
    ("jpg", "RGB", {"progressive": True, "subsampling": 0}),
    *(("png", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
    ("png", "P", {"transparency": bytes(range(200))}),
    ("png", "L", {"transparency": 120}),
    ("png", "RGB", {"transparency": PHOTO.getpixel((0, 0))}),
    ("webp", "RGB", {}),
    ("webp", "RGBA", {"lossless": True}),
    *(("tif", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1", "CMYK")),
    ("tif", "RGB", {"compression": "tiff_lzw", "tiffinfo": {65000: "a private tag"}}),
    ("tif", "RGB", {"compression": "jpeg"}),
    ("tif", "RGB", {"big_tiff": True}),
    *(("bmp", mode, {}) for mode in ("RGB", "L", "P", "1")),
    ("gif", "P", {}),
    ("gif", "P", {"transparency": PHOTO.convert("P").getpixel((0, 0))}),
]
EACH_FILE = pytest.mark.parametrize(("extension", "mode", "options"), FILES)


@EACH_FILE
def test_pixels_equal_pillows(server, tmp_path, extension, mode, options):
    path = saved(photo_in(mode), tmp_path / f"a.{extension}", **options)
    assert_shows(server, [path], [on_background(Image.open(path), "white")])


@EACH_FILE
@pytest.mark.parametrize("share", [0.02, 0.5, 0.95])
def test_truncated_image_fails_the_job_by_name(server, tmp_path, extension, mode, options, share):
    path = saved(photo_in(mode), tmp_path / f"cut.{extension}", **options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    assert path.name in refusal(server, [saved(PHOTO, tmp_path / "a.png"), path], size=8)


@pytest.mark.parametrize("extension", ["jpg", "png"])
def test_image_with_a_hole_in_the_middle_is_not_half_decoded(server, tmp_path, extension):
    path = saved(PHOTO, tmp_path / f"holed.{extension}")
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2] + data[len(data) * 3 // 4 :])
    assert f"{path.name}: This" in refusal(server, [path])


@pytest.mark.parametrize("quirk", ["scan header", "stray bytes"])
def test_jpeg_with_a_cameras_odd_header_is_read_unless_truncated(server, tmp_path, quirk):
    path = saved(PHOTO, tmp_path / "camera.jpg")
    expected = Image.open(path).convert("RGB")
    data = bytearray(path.read_bytes())
    if quirk == "scan header":
        data[data.index(b"\xff\xda") + 12] = 0  # The scan's last coefficient, which should be 63.
    else:
        data.insert(data.index(b"\xff\xdb"), 0)
    path.write_bytes(data)
    assert_shows(server, [path], [expected])
    path.write_bytes(data[:-200])
    assert "truncated" in refusal(server, [path])


@pytest.mark.parametrize("content", [b"", b"hello", b'<svg width="9" height="9"/>', b"BM, a text"])
def test_file_that_is_no_image_fails_the_job_by_name(server, tmp_path, content):
    (tmp_path / "odd.png").write_bytes(content)
    assert "odd.png: " in refusal(server, [tmp_path / "odd.png"])


def test_content_and_not_the_extension_tells_the_format(server, tmp_path):
    assert_shows(server, [saved(PHOTO, tmp_path / "a.jpg", format="PNG")], [PHOTO])


@pytest.mark.parametrize("colour", ["black", "grey", "#10C0f0"])
def test_background_shows_through_and_is_stated(server, tmp_path, colour):
    paths = [saved(photo_in("RGBA"), tmp_path / "a.png")]
    assert_shows(server, paths, [on_background(photo_in("RGBA"), colour)], background=colour)
    assert f"{colour} background" in run_embed(server, paths, "pixels", background=colour).methods


def test_unknown_background_is_refused(server, tmp_path):
    assert "#RRGGBB" in refusal(server, [saved(PHOTO, tmp_path / "a.png")], background="#12345g")


@pytest.mark.parametrize("extension", ["png", "tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_sixteen_bit_samples_keep_their_high_byte(server, tmp_path, extension, channels):
    samples = RNG.integers(0, 1 << 16, (20, 30, channels)).astype(">u2")
    raw, path = tmp_path / "a.pnm", tmp_path / f"a.{extension}"
    raw.write_bytes(b"P%d\n30 20\n65535\n" % (5 if channels == 1 else 6) + samples.tobytes())
    subprocess.run(["vips", "copy", raw, path], check=True)  # Pillow cannot write 16-bit RGB.
    assert_shows(server, [path], [np.broadcast_to(samples >> 8, (20, 30, 3))])


@pytest.mark.parametrize("mode", ["F", "I", "LAB"])
def test_samples_with_no_range_of_colours_are_refused(server, tmp_path, mode):
    path = saved(Image.new(mode, (8, 8)), tmp_path / "a.tif")
    assert "Save it as grey, RGB or CMYK" in refusal(server, [path])


def test_colour_profile_is_not_applied(server, tmp_path):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = b"br"  # Applied, it would swap the two.
    assert_shows(server, [saved(PHOTO, tmp_path / "a.png", icc_profile=bytes(profile))], [PHOTO])


@pytest.mark.parametrize("extension", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_before_resizing(server, tmp_path, extension, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = saved(PHOTO, tmp_path / f"a.{extension}", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(path))
    assert_shows(server, [path], [upright])
    assert_shows(server, [path], [upright.resize((37, 37), Image.BICUBIC)], size=37)


@pytest.mark.parametrize("extension", ["gif", "tif", "webp"])
def test_first_frame_is_used_and_a_note_says_so(server, tmp_path, extension):
    frames = {"save_all": True, "append_images": [ImageOps.invert(PHOTO)], "lossless": True}
    path = saved(PHOTO, tmp_path / f"film.{extension}", **frames)
    assert_shows(server, [path], [Image.open(path).convert("RGB")])
    assert f'first frame or page of "{path.name}"' in run_embed(server, [path], "pixels").notes[0]


def test_image_with_too_many_pixels_is_refused_from_its_header(server, tmp_path):
    data = bytearray(saved(PHOTO, tmp_path / "huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    assert "huge.png: It has 60000 × 60000 pixels" in refusal(server, [tmp_path / "huge.png"])


@pytest.mark.parametrize("size", [1, 5, 64, 301])
def test_resizing_equals_pillows_to_the_bit(server, tmp_path, size):
    shapes = [(1, 1), (1, 40), (900, 2), (64, 64), (64, 65), *RNG.integers(10, 700, (12, 2))]
    images = [Image.fromarray(255 * RNG.integers(0, 2, (h, w, 3), np.uint8)) for w, h in shapes]
    paths = [saved(image, tmp_path / f"{i}.tif") for i, image in enumerate(images)]
    expected = [image.resize((size, size), Image.BICUBIC) for image in images]
    assert_shows(server, paths, expected, size=size)


@pytest.mark.parametrize(
    ("sizes", "reason"), [([(30, 20), (20, 30)], "differ in size"), ([(1100, 1000)], "are large")]
)
def test_mixed_or_large_images_are_resized_and_a_note_says_so(server, tmp_path, sizes, reason):
    paths = save_photos(tmp_path, sizes, RNG, "bmp")
    assert_shows(server, paths, [Image.open(p).resize((224, 224), Image.BICUBIC) for p in paths])
    assert reason in run_embed(server, paths, "pixels").notes[0]


def test_tiff_with_damaged_jpeg_data_is_refused(server, tmp_path):
    path = saved(PHOTO, tmp_path / "cut.tif", compression="jpeg")
    content = bytearray(path.read_bytes())
    middle = len(content) // 3
    content[middle : middle + 2] = b"\xff\xd9"  # The marker for the end of an image.
    path.write_bytes(content)
    assert "cut.tif: This TIFF file is truncated or damaged" in refusal(server, [path])


def test_stimuli_without_images_are_refused(server):
    with pytest.raises(JobError, match="have no images"):
        server.run(
            "Embed", stimuli={"value": {"stimulus_set": {"ids": ["a"]}}}, model={"name": "pixels"}
        )
