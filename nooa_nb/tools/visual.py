"""The built-in `read_visual_file` tool."""

import io
import shutil
import tempfile
from pathlib import Path
from typing import Literal

from nooa_nb.core.events import Json
from nooa_nb.core.media import Image as ImageMedia
from nooa_nb.core.media import Media
from nooa_nb.core.text import count
from nooa_nb.tools.calling import in_thread
from nooa_nb.tools.outputs import MEDIA
from nooa_nb.tools.processes import run_program
from nooa_nb.tools.sandbox import ToolError
from nooa_nb.tools.textfiles import located_file

# The format is named to ffmpeg, or a playlist under such a name could lead it to other files.
_VIDEOS = {
    ".mp4": "mov",
    ".m4v": "mov",
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "matroska",
    ".avi": "avi",
}
_MOST_FRAMES = 20
_LONGEST_SIDE = 2048


async def read_visual_file(
    file_path: str,
    image_detail: Literal["low", "high", "auto"] = "auto",
    image_max_size: int | None = None,
    video_frame_interval: float = 5,
    video_max_frames: int = 10,
    video_frame_width: int = 768,
) -> Json:
    """Look at an image, or at a frame of a video every `video_frame_interval` seconds."""
    path = located_file(file_path)
    if path.suffix.lower() not in _VIDEOS:
        side = image_max_size or {"low": 512, "high": _LONGEST_SIDE}.get(image_detail, 1568)
        size, picture = await in_thread(lambda: _picture(path, side))
        return {"content": f"{file_path}: an image of {size} pixels.", MEDIA: [picture]}
    if not shutil.which("ffmpeg"):
        raise ToolError("Reading a video needs ffmpeg. The user can install it.")
    interval, width = float(video_frame_interval), min(int(video_frame_width), _LONGEST_SIDE)
    chosen = f"select='isnan(prev_selected_t)+gte(t-prev_selected_t,{interval})',scale={width}:-2"
    with tempfile.TemporaryDirectory() as folder:
        command = ["ffmpeg", "-v", "error", "-f", _VIDEOS[path.suffix.lower()], "-i", str(path)]
        command += ["-vf", chosen, "-fps_mode", "vfr"]
        command += ["-frames:v", str(min(int(video_max_frames), _MOST_FRAMES)), "%03d.png"]
        done = await run_program(command, Path(folder), 120)
        frames = [_picture(file, _LONGEST_SIDE)[1] for file in sorted(Path(folder).iterdir())]
    if not frames:
        raise ToolError(f"ffmpeg found no frame in {file_path}: {done}")
    about = f"{file_path}: {count(len(frames), 'frame')} from the start, {interval:g} s apart."
    return {"content": about, MEDIA: frames}


def _picture(path: Path, side: int) -> tuple[str, Media]:
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")) as opened:
            image = ImageOps.exif_transpose(opened).convert("RGBA")
    except (OSError, Image.DecompressionBombError) as error:
        raise ToolError(f"{path.name} cannot be read as an image: {error}") from None
    size, data = f"{image.width} × {image.height}", io.BytesIO()
    image.thumbnail((min(side, _LONGEST_SIDE),) * 2)
    image.save(data, "PNG")
    return size, ImageMedia.from_bytes(data.getvalue())
