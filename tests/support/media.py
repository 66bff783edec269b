"""The smallest real media of each kind."""

import io
import struct
import wave

PDF = b"%PDF-1.4\n1 0 obj<</Type/Catalog>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"
MP4 = struct.pack(">I", 20) + b"ftypisom\0\0\2\0isom" + struct.pack(">I", 8) + b"mdat"


def picture(format="PNG", color="red"):
    from PIL import Image

    Image.new("RGB", (8, 6), color).save(saved := io.BytesIO(), format)
    return saved.getvalue()


def sound():
    with wave.open(saved := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(b"\0\0" * 4000)
    return saved.getvalue()
