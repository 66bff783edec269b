"""Telling a media format from its bytes, and whether a file of it is whole."""

import re

# How each format begins. The first that matches is taken.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/heic": rb"....ftyp(?:hei[cx]|mif1)",
    "image/avif": rb"....ftypavi[fs]",
    "audio/wav": rb"RIFF....WAVE",
    "audio/mpeg": rb"ID3[\x02-\x04]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]",
    "audio/aac": rb"\xff[\xf1\xf9]",
    "audio/flac": rb"fLaC",
    "audio/ogg": rb"OggS",
    "audio/mp4": rb"....ftypM4[AB]",
    "video/quicktime": rb"....(?:ftypqt|moov)",
    "video/mp4": rb"....ftyp",
    "video/webm": rb"\x1a\x45\xdf\xa3",
    "video/x-msvideo": rb"RIFF....AVI ",
    "application/pdf": rb".{0,1000}?%PDF-\d",
}
_SOUND_ONLY = {"video/mp4": "audio/mp4", "video/webm": "audio/webm"}  # containers of either
_SPELLINGS = {
    "image/jpg": "image/jpeg",
    "audio/mp3": "audio/mpeg",
    "audio/x-wav": "audio/wav",
    "audio/wave": "audio/wav",
    "audio/x-flac": "audio/flac",
    "audio/x-m4a": "audio/mp4",
    "audio/m4a": "audio/mp4",
}


def sniff(data: bytes, as_sound: bool) -> str:
    """The media type that `data` begins as, or an empty string."""
    found = next((t for t, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), "")
    return _SOUND_ONLY.get(found, found) if as_sound else found


def formats_of(family: str) -> str:
    return ", ".join(t.partition("/")[2] for t in _SIGNATURES if t.startswith(family))


def standard_type(media_type: str) -> str:
    bare = media_type.partition(";")[0].strip().lower()
    return _SPELLINGS.get(bare, bare)


def is_cut_off(data: bytes, media_type: str) -> bool:
    if media_type == "image/jpeg":
        at = 2  # the thumbnail in a header has an end of its own, so those are skipped
        while header := re.match(rb"\xff[\xe0-\xef](..)", data[at : at + 4], re.DOTALL):
            at += 2 + int.from_bytes(header[1])
        return data.find(b"\xff\xd9", at) < 0
    if media_type == "application/pdf":  # one made for the web also ends after its first page
        stated = re.search(rb"/Linearized\b[^>]*?/L\s+(\d+)", data[:1024])
        return b"%%EOF" not in data or bool(stated and len(data) + 2 < int(stated[1]))
    return media_type == "image/png" and b"IEND" not in data
