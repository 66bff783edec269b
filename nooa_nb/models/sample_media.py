"""The smallest valid picture, sound and document, to see whether a model takes their kind."""

import io
import struct
import wave
import zlib

from nooa_nb.core.media import Audio, File, Image, Media


def red_square() -> Media:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", 64, 64, 8, 2, 0, 0, 0)
    pixels = zlib.compress((b"\0" + b"\xff\0\0" * 64) * 64)
    parts = [chunk(b"IHDR", header), chunk(b"IDAT", pixels), chunk(b"IEND", b"")]
    return Image.from_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))


def _silence() -> Media:
    with wave.open(data := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(bytes(32_000))
    return Audio.from_bytes(data.getvalue())


def _blank_page() -> Media:
    objects = (
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Resources<<>>>>",
    )
    text, table = "%PDF-1.4\n", "xref\n0 4\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{content}\nendobj\n"
    ending = f"trailer\n<</Size 4/Root 1 0 R>>\nstartxref\n{len(text)}\n%%EOF\n"
    return File.from_bytes((text + table + ending).encode())


SAMPLES = {"image": red_square, "audio": _silence, "pdf": _blank_page}
