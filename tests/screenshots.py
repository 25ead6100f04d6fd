"""Real images that do not compress, as a tool would return them."""

import io
import random
from base64 import b64encode

import PIL.Image


def screenshot(seed=0, side=100, kind="PNG"):
    content = io.BytesIO()
    PIL.Image.frombytes("RGB", (side, side), random.Random(seed).randbytes(3 * side * side)).save(content, kind)
    return content.getvalue()


def image_block(content):
    return {"type": "image", "mimeType": "image/png", "data": b64encode(content).decode()}
