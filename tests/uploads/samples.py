import io

import PIL.ExifTags
import PIL.Image


def photo(size=(60, 40), kind="JPEG", **options):
    content = io.BytesIO()
    PIL.Image.new("RGB", size, "teal").save(content, kind, **options)
    return content.getvalue()


def phone_photo():
    """Taken upright: its pixels lie on their side, and its metadata says so, and where it was taken."""
    exif = PIL.Image.Exif()
    exif[PIL.ExifTags.Base.Orientation] = 6
    exif.get_ifd(PIL.ExifTags.IFD.GPSInfo)[PIL.ExifTags.GPS.GPSLatitudeRef] = "N"
    return photo((4032, 3024), exif=exif)


def log(lines, word="shipped"):
    """About 45 bytes a line."""
    return "".join(f"Order PO-{10_000 + number} was {word} from the warehouse.\n" for number in range(lines)).encode()
