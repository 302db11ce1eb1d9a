"""Reads a report's figures back from their SVG files."""

import base64
import io
from xml.etree import ElementTree

from PIL import Image

SVG = "{http://www.w3.org/2000/svg}"


def groups(path):
    """By their titles."""
    return {g.find(f"{SVG}title").text: g for g in ElementTree.parse(path).iter(f"{SVG}g")}


def picture(image):
    """What an <image> element embeds."""
    link = image.get("{http://www.w3.org/1999/xlink}href")
    return Image.open(io.BytesIO(base64.b64decode(link.split(",")[1])))
