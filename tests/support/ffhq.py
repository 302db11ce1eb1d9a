"""The alignment of Karras, Laine & Aila (2019, appendix A), with Pillow and SciPy."""

import numpy as np
from PIL import Image
from scipy import ndimage


def faded_padding(pixels, before, after, deviation):
    """`before` and `after` are margins as (x, y)."""
    widths = [(before[1], after[1]), (before[0], after[0]), (0, 0)]
    padded = np.pad(pixels.astype(float), widths, "reflect")
    ramps = []
    for length, (low, high) in zip(padded.shape[:2], widths[:2], strict=True):
        places = np.arange(length)
        ramps.append(1 - np.minimum(places / low, places[::-1] / high))
    outness = np.maximum.outer(*ramps)[..., None]
    blurred = ndimage.gaussian_filter(padded, deviation, axes=(0, 1))
    share = np.clip(3 * outness + 1, 0, 1)
    padded = (1 - share) * padded + share * blurred
    share = np.clip(outness, 0, 1)
    return ((1 - share) * padded + share * np.median(padded, (0, 1))).round().astype(np.uint8)


def align(image, landmarks, side):
    """From the five landmarks as [5, 2]. Also tells whether it shrank and whether it padded."""
    left_eye, right_eye, _, left_mouth, right_mouth = np.asarray(landmarks, float)
    eyes = (left_eye + right_eye) / 2
    across, down = right_eye - left_eye, (left_mouth + right_mouth) / 2 - eyes
    length = max(4 * np.linalg.norm(across), 3.6 * np.linalg.norm(down))
    angle = np.arctan2(across[1] - down[0], across[0] + down[1])
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    corners = eyes + down / 10 + np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) @ turn * length / 2

    factor = length // (2 * side)
    if factor > 1:
        image = image.resize([round(each / factor) for each in image.size], Image.LANCZOS)
        corners, length = corners / factor, length / factor
    border = max(round(length / 10), 3)
    low = np.floor(corners.min(0)).astype(int) - border
    high = np.ceil(corners.max(0)).astype(int) + border
    start, end = np.maximum(low, 0), np.minimum(high, image.size)
    image, corners = image.crop((*start, *end)), corners - start
    lacking = np.array([start - low, high - end])
    pads = lacking.max() > border - 4
    if pads:
        before, after = np.maximum(lacking, round(0.3 * length))
        image = Image.fromarray(faded_padding(np.asarray(image), before, after, length / 50))
        corners = corners + before
    fine = (min(4 * side, 4096),) * 2
    image = image.transform(fine, Image.QUAD, (corners + 0.5).ravel(), Image.BILINEAR)
    return np.asarray(image.resize((side, side), Image.LANCZOS)), factor > 1, pads


def dlib_points(landmarks, rng):
    """68 points, scattered but for those that stand for these five."""
    points = np.mean(landmarks, 0) + rng.normal(0, 9, (68, 2))
    for eye, place in zip((points[36:42], points[42:48]), landmarks, strict=False):
        eye += place - eye.mean(0)
    points[[30, 48, 54]] = landmarks[2:]
    return points
