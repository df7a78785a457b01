"""Finds from its bytes what a medium is, whether it is whole, and how many tokens it may take."""

import logging
import math
import warnings
from io import BytesIO

from evaluator.core.errors import InputError, one_line

MAX_MEDIUM_BYTES = 100_000_000  # no API takes a larger request
_TOKENS_A_PAGE = 4000  # its text and its picture
_TOKENS_A_SECOND = 50
_MIN_IMAGE_TOKENS = 1120  # some models count this many at any size
# Pixels a token, and the most tokens, of models that scale an image down and those that barely do.
_IMAGE_RATES = ((400, 3800), (750, 16_384))


class BadMedium(InputError):
    """Reads as the end of a sentence, whose start names the medium."""


def check_size(size: int) -> None:
    if size > MAX_MEDIUM_BYTES:
        raise BadMedium(
            f"has {size / 1e6:,.0f} MB, and no API takes over {MAX_MEDIUM_BYTES / 1e6:.0f} MB. "
            "Shrink or split it."
        )


def measure(data: bytes) -> tuple[str, int]:
    """Return a medium's type, as in image/png, and its tokens, on the high side."""
    import filetype

    check_size(len(data))
    found = (filetype.guess_mime(data) or "").replace("/x-", "/").replace("/apng", "/png")
    counters = {"image": _image_tokens, "audio": _audio_tokens, "application/pdf": _pdf_tokens}
    count = counters.get(found) or counters.get(found.partition("/")[0])
    if count is None:
        what = f"is {found}" if found else "is of no known type" if data else "is empty"
        raise BadMedium(
            f"{what}, and a medium must be an image (such as PNG or JPEG), a PDF or a sound "
            "(such as WAV or MP3). Convert or replace it. Text belongs in a column."
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            return found, count(data)
    except BadMedium:
        raise
    except Exception as error:  # each library raises many unrelated types
        reason = one_line(error).partition(" <")[0]
        raise BadMedium(
            f"cannot be read as {found} ({reason}). Copy or save it again, or convert it."
        ) from None


def _image_tokens(data: bytes) -> int:
    from PIL import Image

    with Image.open(BytesIO(data)) as image:
        pixels = image.width * image.height
        if image.format == "PNG":
            image.verify()  # by its checksums, which is quicker than decoding it
        else:
            image.draft(None, (1, 1))  # a JPEG is then decoded at an eighth of its size
            image.load()
    return max(_MIN_IMAGE_TOKENS, *(min(pixels // rate, most) for rate, most in _IMAGE_RATES))


def _pdf_tokens(data: bytes) -> int:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it reports each flaw that it repairs
    try:
        return len(pypdf.PdfReader(BytesIO(data)).pages) * _TOKENS_A_PAGE
    except (pypdf.errors.FileNotDecryptedError, pypdf.errors.DependencyError):
        raise BadMedium("is an encrypted PDF. Save it without a password.") from None


def _audio_tokens(data: bytes) -> int:
    from tinytag import TinyTag

    seconds = TinyTag.get(file_obj=BytesIO(data), tags=False).duration
    if not seconds:
        raise ValueError("it holds no sound")
    return math.ceil(seconds * _TOKENS_A_SECOND)
