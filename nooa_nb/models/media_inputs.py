"""The kinds of media that a model takes, and each kind as part of an OpenAI-shaped message."""

from nooa_nb.core.events import Json
from nooa_nb.core.media import Media
from nooa_nb.models.catalog import catalog_entry
from nooa_nb.models.settings import ModelSettings

_FLAGS = {
    "image": "supports_vision",
    "audio": "supports_audio_input",
    "video": "supports_video_input",
    "pdf": "supports_pdf_input",
}


def media_inputs(settings: ModelSettings) -> list[str]:
    if settings.media_inputs is not None:
        return list(settings.media_inputs)
    entry = catalog_entry(settings.model)
    listed = entry.get("supported_modalities", ())
    return [kind for kind, flag in _FLAGS.items() if entry.get(flag) or kind in listed]


def message_part(media: Media) -> Json:
    if media.kind == "image":
        return {"type": "image_url", "image_url": {"url": media._source}}
    if media.url:
        format_ = {"format": media.media_type} if media.media_type else {}
        return {"type": "file", "file": {"file_id": media.url, **format_}}
    if media.kind == "audio":
        format_name = media.media_type.partition("/")[2].replace("mpeg", "mp3")
        audio = {"data": media._source.partition(",")[2], "format": format_name}
        return {"type": "input_audio", "input_audio": audio}
    name = media.name or f"attachment.{media.media_type.partition('/')[2]}"
    return {"type": "file", "file": {"file_data": media._source, "filename": name}}
