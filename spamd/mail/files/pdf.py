"""A PDF's text, links, QR codes and attached files. PDFium runs none of its scripts."""

import ctypes
import io
from collections.abc import Iterator

import pypdfium2 as pdfium
from pypdfium2 import raw

from spamd.mail.content import File
from spamd.mail.files.contents import Contents, Member, document
from spamd.mail.files.helpers import NotRead
from spamd.mail.files.limits import MAX_DRAWN_PAGES, MAX_LINKS, MAX_PAGES, MAX_TEXT
from spamd.mail.files.pictures import links_in_codes

_DRAWN_PIXELS = 1_200_000
"""An A4 page at 110 dots an inch, at which a code of two centimetres can be read."""


def read_pdf(file: File, data: bytes) -> Contents:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if raw.FPDF_GetLastError() == raw.FPDF_ERR_PASSWORD:
            raise NotRead("it needs a password") from error
        raise
    try:
        pages = [pdf[number] for number in range(min(len(pdf), MAX_PAGES))]
        text, links = "", list[str]()
        for page in pages:
            if len(text) < MAX_TEXT:
                text += page.get_textpage().get_text_bounded() + "\n"
            links += _links(pdf, page)
        yield document(
            text.replace("\r\n", "\n").replace("\x02", ""), links
        )  # \x02 is a hyphen at a line end.
        for number in range(pdf.count_attachments()):
            attached = pdf.get_attachment(number)
            yield Member([attached.get_name()], io.BytesIO(attached.get_data()).read)
        for page in pages[:MAX_DRAWN_PAGES]:
            if _hide_text(page):
                width, height = page.get_size()
                drawn = page.render((_DRAWN_PIXELS / (width * height)) ** 0.5, grayscale=True)
                yield document("", links_in_codes(drawn.to_pil()))
    finally:
        pdf.close()


def _links(pdf: pdfium.PdfDocument, page: pdfium.PdfPage) -> Iterator[str]:
    position, link, target = ctypes.c_int(0), raw.FPDF_LINK(), ctypes.create_string_buffer(8192)
    for _ in range(MAX_LINKS):
        if not raw.FPDFLink_Enumerate(page, position, link):
            return
        action = raw.FPDFLink_GetAction(link)
        if action and 0 < raw.FPDFAction_GetURIPath(pdf, action, target, len(target)) <= len(target):
            yield target.value.decode(errors="replace")


def _hide_text(page: pdfium.PdfPage) -> int:
    """Gives how many objects are left. Letters would take most of the time of drawing and searching."""
    left = 0
    for number in range(raw.FPDFPage_CountObjects(page)):
        drawn = raw.FPDFPage_GetObject(page, number)
        if raw.FPDFPageObj_GetType(drawn) == raw.FPDF_PAGEOBJ_TEXT:
            raw.FPDFPageObj_SetIsActive(drawn, False)
        else:
            left += 1
    return left
