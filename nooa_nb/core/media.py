"""Images, audio, video and PDFs: checked when they are made, so no bad one costs a request."""

import base64
import io
import math
import os
import re
import sys
from functools import cached_property
from typing import Any, ClassVar, Self
from urllib.parse import urlsplit

from nooa_nb.core.errors import NooaError
from nooa_nb.core.media_formats import formats_of, is_cut_off, sniff, standard_type

MAX_BYTES = 20 * 2**20


class MediaError(NooaError, ValueError):
    """Media is empty, too big, not what it claims, or of a kind that the model does not take."""


class Media:
    """Bytes of a known format, or an address that the model's provider reads."""

    kind: ClassVar[str]
    _family: ClassVar[str]

    _data: bytes
    media_type: str
    name: str
    url: str

    def __init__(self, *_: object, **__: object) -> None:
        raise MediaError(f"Use {type(self).__name__}.from_file, .from_bytes or .from_url.")

    @classmethod
    def _checked(cls, data: bytes, media_type: str, name: str, url: str = "") -> Self:
        media = cls.__new__(cls)
        media._data, media.media_type, media.name, media.url = data, media_type, name, url
        return media

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """The format is read from the content, whatever the file's name says."""
        path = os.path.expanduser(path)
        try:
            _check_size(os.path.getsize(path), path)
            with open(path, "rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise MediaError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
        return cls.from_bytes(data, name=os.path.basename(path))

    @classmethod
    def from_bytes(cls, data: bytes, media_type: str | None = None, name: str = "") -> Self:
        what = name or f"The {cls.kind}"
        if not isinstance(data, bytes | bytearray | memoryview):
            raise MediaError(f"from_bytes takes bytes, not {type(data).__name__}. See from_file.")
        _check_size(len(data), what)
        data = bytes(data)
        found = sniff(data, as_sound=cls.kind == "audio")
        if not found.startswith(cls._family):
            formats = formats_of(cls._family)
            raise MediaError(
                f"{what} holds {found or 'an unknown format'}, and {cls.__name__} takes {formats}. "
                "Convert it, or use the class that fits: Image, Audio, Video or File."
            )
        if media_type and standard_type(media_type) != found:
            raise MediaError(f"{what} holds {found}, not {media_type}. Leave media_type out.")
        if is_cut_off(data, found):
            raise MediaError(f"{what} is cut off before its end. Save or download it again.")
        return cls._checked(data, found, name)

    @classmethod
    def from_url(cls, url: str, media_type: str | None = None) -> Self:
        """Nothing is downloaded here, and nothing is loaded when it is displayed."""
        if inline := re.match(r"data:([^,;]*)[^,]*;base64,", url):
            try:
                data = base64.b64decode(url[inline.end() :])
            except ValueError:
                raise MediaError("The data: address is not base64. Use from_bytes.") from None
            return cls.from_bytes(data, inline[1])
        parts = urlsplit(url := url.strip())
        if parts.scheme not in ("http", "https", "gs") or not parts.netloc:
            raise MediaError(f"{url[:200]!r} is no web address. For a path, use from_file.")
        if media_type and not standard_type(media_type).startswith(cls._family):
            raise MediaError(f"{cls.__name__} does not take {media_type}. Use the class that fits.")
        sys.audit("nooa_nb.media_url", parts.hostname)  # generated code needs approval for it
        import mimetypes

        guessed = standard_type(media_type or mimetypes.guess_type(parts.path)[0] or "")
        known = guessed if guessed.startswith(cls._family) else ""
        return cls._checked(b"", known, parts.path.rpartition("/")[2], url)

    @property
    def data(self) -> bytes:
        return self._data

    @cached_property
    def _source(self) -> str:
        """The address, or the bytes as one. Every request that holds them shares this text."""
        return self.url or f"data:{self.media_type};base64,{base64.b64encode(self._data).decode()}"

    def __repr__(self) -> str:
        facts = (
            [self.url] if self.url else [self.name, self.media_type, f"{len(self._data):,} bytes"]
        )
        return f"<{type(self).__name__} {', '.join(filter(None, facts))}>"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and (self._data, self.url) == (other._data, other.url)

    def __hash__(self) -> int:
        return hash((self._data, self.url))

    def _html(self) -> str | None:
        if self.url or self.kind == "pdf":
            return None
        if self.kind == "image":
            return f'<img style="max-width:100%" src="{self._source}">'
        return f'<{self.kind} controls style="max-width:100%" src="{self._source}"></{self.kind}>'

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        bundle = {"text/plain": repr(self)}
        if self._data and self.media_type in ("image/png", "image/jpeg", "application/pdf"):
            bundle[self.media_type] = self._source.partition(",")[2]
        elif html := self._html():
            bundle["text/html"] = html
        return bundle

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_before_validator_function(
            lambda value: as_media(value) or value,
            core_schema.is_instance_schema(cls),
            serialization=core_schema.plain_serializer_function_ser_schema(repr, when_used="json"),
        )


class Image(Media):
    """A picture. PIL images and matplotlib figures are taken wherever this is."""

    kind, _family = "image", "image/"


class Audio(Media):
    kind, _family = "audio", "audio/"


class Video(Media):
    kind, _family = "video", "video/"


class File(Media):
    """A PDF."""

    kind, _family = "pdf", "application/pdf"


def is_figure(value: object) -> bool:
    module = sys.modules.get("matplotlib.figure")
    return module is not None and isinstance(value, module.Figure)


def is_drawing(value: object) -> bool:
    """A PIL image or a figure."""
    pil = sys.modules.get("PIL.Image")
    return is_figure(value) or (pil is not None and isinstance(value, pil.Image))


def as_media(value: Any) -> Media | None:
    """`value` if it is media, a PIL image or a matplotlib figure."""
    if isinstance(value, Media):
        return value
    if is_figure(value):
        value.savefig(saved := io.BytesIO(), format="png", bbox_inches="tight")
        return Image.from_bytes(saved.getvalue())
    return Image.from_bytes(_encoded(value)) if is_drawing(value) else None


def _encoded(picture: Any) -> bytes:
    from PIL.ImageOps import exif_transpose

    if not (picture.width and picture.height):
        raise MediaError("The image is empty: it has no pixels.")
    is_photo = picture.format in ("JPEG", "MPO") and picture.mode in ("L", "RGB")
    upright: Any = exif_transpose(picture)
    if upright.mode[0] in "IF":
        upright = _as_grays(upright.convert("F"))
    elif upright.mode not in ("1", "L", "LA", "P", "RGB", "RGBA"):
        upright = upright.convert("RGB")
    upright.save(saved := io.BytesIO(), format="JPEG" if is_photo else "PNG", quality=92)
    return saved.getvalue()


def _as_grays(numbers: Any) -> Any:
    """Pillow would clip them to 0..255, which makes measurements all black or all white."""
    values = memoryview(numbers.tobytes()).cast("f")
    low, high = (end(filter(math.isfinite, values), default=0.0) for end in (min, max))
    if low >= 0 and high <= 255:
        low, high = 0, 1 if high <= 1 else 255
    return numbers.point(lambda value: (value - low) * (255 / (high - low or 1)) + 0.5).convert("L")


def _check_size(size: int, what: str) -> None:
    if not size:
        raise MediaError(f"{what} is empty. Check how it was saved or read.")
    if size > MAX_BYTES:
        raise MediaError(
            f"{what} has {size / 2**20:,.1f} MB, and the limit is {MAX_BYTES // 2**20} MB. "
            "Shrink or split it, or give its address to from_url."
        )
