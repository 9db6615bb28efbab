"""The links in QR codes."""

import io

import zxingcpp
from PIL import Image, ImageFile

from spamd.mail.content import File
from spamd.mail.files.contents import Contents, document
from spamd.mail.files.helpers import NotRead
from spamd.mail.files.limits import MAX_PIXELS

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")
_QR = zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)
_SMALLEST_CODE = 21
_LONG_SIDE = 1600
"""Larger pictures are shrunk. A code that is meant to be scanned from a screen survives that."""

ImageFile.LOAD_TRUNCATED_IMAGES = True  # Mail programs show them too.
Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS takes its place, and counts a JPEG at the size that is decoded.


def read_picture(file: File, data: bytes) -> Contents:
    with Image.open(io.BytesIO(data), formats=_FORMATS) as picture:
        if min(picture.size) < _SMALLEST_CODE:
            return
        shrinking = max(1, max(picture.size) // _LONG_SIDE)
        picture.draft("L", (picture.width // shrinking or 1, picture.height // shrinking or 1))
        if picture.width * picture.height > MAX_PIXELS:
            raise NotRead(f"it has more than {MAX_PIXELS:,} pixels")
        grey = _on_white(picture)
    shrinking = min(grey.size) // _LONG_SIDE
    yield document("", links_in_codes(grey.reduce(shrinking) if shrinking > 1 else grey))


def links_in_codes(grey: Image.Image) -> list[str]:
    codes = zxingcpp.read_barcodes(grey, formats=_QR, try_rotate=False)
    # A phone also opens an address that lacks its scheme.
    return [f"http://{code.text}" if code.text.lower().startswith("www.") else code.text for code in codes]


def _on_white(picture: Image.Image) -> Image.Image:
    if not picture.has_transparency_data:
        return picture.convert("L")
    # Converting a picture to its own mode would copy it.
    shaded = picture if picture.mode == "RGBA" else picture.convert("RGBA")
    page = Image.new("L", picture.size, "white")
    page.paste(shaded.convert("L"), mask=shaded)
    return page
