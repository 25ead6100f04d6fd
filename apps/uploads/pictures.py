"""A model's copy of an image: upright, small enough for many to share a request, and without a photo's metadata."""

import io

import PIL.Image
import PIL.ImageOps

from apps.knowledge.reading.findings import Unreadable
from apps.uploads.limits import MAX_PIXELS, PICTURE_BYTES, PICTURE_SIDE

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")


def for_models(content: bytes) -> bytes:
    """A PNG or a JPEG."""
    PIL.Image.MAX_IMAGE_PIXELS = None
    with PIL.Image.open(io.BytesIO(content), formats=_FORMATS) as original:
        if original.width * original.height > MAX_PIXELS:
            raise Unreadable("too_many_pixels")
        if original.format == "TIFF" and getattr(original, "n_frames", 1) > 1:
            raise Unreadable("several_pictures")
        is_photo = original.format in ("JPEG", "MPO", "AVIF")
        original.draft(None, (PICTURE_SIDE, PICTURE_SIDE))
        picture = _opaque(PIL.ImageOps.exif_transpose(original))
    side = min(max(picture.size), PICTURE_SIDE)
    picture.thumbnail((side, side))
    # Small letters in a screenshot stay sharp in a PNG.
    if not is_photo and len(saved := _saved(picture, "PNG")) <= PICTURE_BYTES:
        return saved
    while len(saved := _saved(picture, "JPEG")) > PICTURE_BYTES:
        side = side * 4 // 5
        picture.thumbnail((side, side))
    return saved


def _opaque(picture: PIL.Image.Image) -> PIL.Image.Image:
    if picture.mode.startswith("I;16"):
        picture = picture.point(lambda value: value / 256)
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    # Dropping the transparency would leave dark letters on black.
    paper = PIL.Image.new("RGBA", picture.size, "white")
    return PIL.Image.alpha_composite(paper, picture.convert("RGBA")).convert("RGB")


def _saved(picture: PIL.Image.Image, kind: str) -> bytes:
    content = io.BytesIO()
    picture.info.clear()
    picture.save(content, kind, quality=85)
    return content.getvalue()
