import base64
import io
import json
import threading
from collections import defaultdict, deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import calls, py
from support.media import MP4, PDF, picture, sound

from nooa_nb import (
    Agent,
    Audio,
    FakeLLMClient,
    File,
    Image,
    MediaError,
    PredictStrategy,
    Video,
    get_llm_client,
    strategy,
)
from nooa_nb.core.media import MAX_BYTES, as_media
from nooa_nb.core.spans import store
from nooa_nb.traces.records import detail

PLOT = "import matplotlib.pyplot as plt\nplt.figure(figsize=(1, 1)); plt.plot([1, 2])"


class Album(pydantic.BaseModel):
    cover: Image


class Critic(Agent):
    @strategy(PredictStrategy())
    def judge(self, work: object) -> str:
        """Judge the work."""
        ...

    def study(self, work: object = None) -> str: ...

    def paint(self) -> Image: ...


def critic(*replies, takes=("image",)):
    return Critic(llm=FakeLLMClient(replies, media_inputs=list(takes)))


def with_thumbnail():
    photo = picture("JPEG")
    return photo[:2] + b"\xff\xe1" + (len(photo) + 2).to_bytes(2) + photo + photo[2:]


def pictures(body):
    parts = [p for m in body["messages"] if isinstance(m["content"], list) for p in m["content"]]
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def b64(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Image.from_bytes(b""), "is empty"),
        (lambda: Image.from_bytes(picture() + bytes(MAX_BYTES)), "limit is 20 MB"),
        (lambda: Image.from_bytes(b"<html>Not found</html>"), "unknown format"),
        (lambda: Image.from_bytes(b"<svg onload='x()'/>"), "unknown format"),
        (lambda: Image.from_bytes(PDF), "holds application/pdf"),
        (lambda: Image.from_bytes(picture(), media_type="image/jpeg"), "image/png, not image/jpeg"),
        (lambda: Image.from_bytes(picture()[:40]), "cut off"),
        (lambda: File.from_bytes(PDF[:30]), "cut off"),
        (lambda: File.from_bytes(PDF.replace(b"/Type", b"/Linearized 1/L 900/Type")), "cut off"),
        (lambda: Image.from_bytes(with_thumbnail()[:-9]), "cut off"),
        (lambda: Video.from_bytes(sound()), "holds audio/wav"),
        (lambda: Audio.from_bytes("beep.wav"), "takes bytes"),
        (lambda: Image.from_file("missing.png"), "missing.png cannot be read"),
        (lambda: Image.from_url("photos/cat.png"), "use from_file"),
        (lambda: Image(b"junk", "image/png"), "from_file"),
        (lambda: Image("cat.png"), "from_file"),
    ],
)
def test_bad_media_is_refused_when_it_is_made(make, said):
    with pytest.raises(MediaError, match=said):
        make()


@given(st.sampled_from([b"", PDF, MP4, b"RIFF", b"\xff\xd8\xff"]), st.binary(max_size=30))
def test_any_bytes_are_media_of_the_right_family_or_a_media_error(start, rest):
    for kind, family in (
        (Image, "image/"),
        (Audio, "audio/"),
        (Video, "video/"),
        (File, "application/"),
    ):
        with suppress(MediaError):
            assert kind.from_bytes(start + rest).media_type.startswith(family)


def test_the_content_decides_the_format_and_not_the_name():
    Path("photo.PNG").write_bytes(picture("JPEG"))
    assert Image.from_file("photo.PNG").media_type == "image/jpeg"
    assert Image.from_url(f"data:image/png;base64,{b64(picture())}") == Image.from_bytes(picture())


def test_a_pil_image_is_sent_upright():
    photo = PIL.Image.new("CMYK", (8, 6))
    photo.getexif()[0x0112] = 6
    Path("sent.png").write_bytes(as_media(photo).data)
    with PIL.Image.open("sent.png") as sent:
        assert sent.size == (6, 8)


@pytest.mark.parametrize("method", ["judge", "study"])
def test_arguments_are_attached_wherever_they_sit(method):
    red, remote = Image.from_bytes(picture()), Image.from_url("https://example.org/a.jpg")
    agent = critic("Fine.")
    getattr(agent, method)([Album(cover=red), {"other": remote}, PIL.Image.new("RGB", (2, 2))])
    first, second, third = pictures(agent.llm.requests[0])
    assert (first, second) == (f"data:image/png;base64,{b64(picture())}", remote.url)
    assert third.startswith("data:image/png;base64,")
    assert json.dumps(agent.llm.requests[0]).count(b64(picture())[:60]) == 1


def test_media_is_found_in_any_kind_of_container():
    photo, agent = Image.from_bytes(with_thumbnail()), critic('{"value": "Fine."}')
    agent.judge([defaultdict(list, a=[photo]), {photo}, deque([photo])])
    assert len(pictures(agent.llm.requests[0])) == 3


@pytest.mark.parametrize(
    "holding",
    [
        pd.Series,
        pd.Index,
        np.array,
        lambda four: {"cells": pd.Series([four[:2], four[2:]])},
        lambda four: pd.DataFrame({"before": four[::2], "n": [1, 2], "after": four[1::2]}),
    ],
)
def test_media_in_a_table_is_attached_in_order_where_no_code_could_show_it(holding):
    four = [as_media(PIL.Image.new("L", (2, 2), shade)) for shade in range(4)]
    agent = critic("Fine.", "Fine.")
    agent.judge(holding(four))
    agent.study(holding(four))
    predicted, coded = map(pictures, agent.llm.requests)
    assert predicted == [f"data:image/png;base64,{b64(each.data)}" for each in four]
    assert coded == []


@pytest.mark.parametrize(
    ("values", "dtype", "grays"),
    [
        ([0, 0.2, 1], "f4", [0, 51, 255]),
        ([np.nan, 0.2, 1], "f4", [0, 51, 255]),
        ([3, 70, 200], "i4", [3, 70, 200]),
        ([-1000, -600, 1000], "i4", [0, 51, 255]),
        ([1000, 1400, 3000], ">u2", [0, 51, 255]),
    ],
)
def test_a_picture_of_measurements_keeps_its_shades(values, dtype, grays):
    sent = as_media(PIL.Image.fromarray(np.array([values], dtype)))
    assert np.asarray(PIL.Image.open(io.BytesIO(sent.data))).tolist() == [grays]


def test_generated_code_needs_approval_to_give_the_provider_an_address():
    code = "from nooa_nb import Image\nshow(Image.from_url('http://127.0.0.1:9/a.png?rows=7'))"
    agent = critic(py(code), "I may not.")
    agent.study()
    assert pictures(agent.llm.requests[1]) == []
    assert "connect to 127.0.0.1" in agent.llm.requests[1]["messages"][-1]["content"]


def test_media_deep_in_a_long_list_is_not_left_out():
    agent = critic("Fine.")
    agent.judge([*range(5000), Image.from_bytes(picture())])
    assert len(pictures(agent.llm.requests[0])) == 1


def test_an_argument_that_the_model_cannot_take_costs_no_request():
    agent = critic("unused")
    with pytest.raises(MediaError, match="add 'audio' to its media_inputs"):
        agent.judge(Audio.from_bytes(sound()))
    assert agent.llm.requests == []


def test_the_table_says_what_a_model_takes():
    assert "image" in FakeLLMClient(model="gpt-4o").media_inputs
    assert FakeLLMClient(model="lab/tiny").media_inputs == []


def test_a_later_call_sees_the_picture_unless_its_model_cannot():
    agent, blind = critic("A square.", "Red."), FakeLLMClient(["Sorry."])
    agent.study(Image.from_bytes(picture()))
    agent.study()
    agent.study(llm=blind)
    assert len(pictures(agent.llm.requests[1])) == 1
    assert pictures(blind.requests[0]) == []
    assert "media_inputs" in str(blind.requests[0])


@pytest.mark.parametrize("takes", [["image"], []])
def test_a_plot_reaches_the_trace_and_a_model_that_can_see(takes):
    both = calls(*[("execute_python", json.dumps({"code": code})) for code in (PLOT, "1")])
    agent = critic(both, "A line.", takes=takes)
    agent.study()
    sent = agent.llm.requests[1]
    assert len(pictures(sent)) == len(takes)
    assert [m["role"] for m in sent["messages"]][2:5] == ["assistant", "tool", "tool"]
    assert "media_inputs" not in str(sent)
    [shown] = detail(store.spans()[-4])["events"][0]["result"]["media"]
    assert shown["source"].startswith("data:image/png")


def test_show_attaches_five_and_says_what_is_not_taken():
    agent = critic(
        py("show(Audio.from_bytes(sound()))\nfor _ in range(9): show(PIL.Image.new('L', (2, 2)))"),
        "Ok",
    )
    agent.study()
    sent = agent.llm.requests[1]
    assert len(pictures(sent)) == 4
    assert "add 'audio' to its media_inputs" in sent["messages"][3]["content"]
    assert "the rest were left out" in sent["messages"][3]["content"]


def test_a_result_may_be_media():
    painted = critic(
        py("return_result('no')"), py("return_result(PIL.Image.new('L', (2, 2)))")
    ).paint()
    assert (type(painted), painted.media_type) == (Image, "image/png")


@pytest.mark.both_stacks
def test_in_a_cell_named_media_is_sent_and_each_kind_displays(kernel, endpoint):
    for name, data in {"a.png": picture(), "a.wav": sound(), "a.mp4": MP4, "a.pdf": PDF}.items():
        Path(name).write_bytes(data)
    kernel.run(
        "from nooa_nb import Audio, File, Image, Video, get_llm_client, set_default_model\n"
        f"set_default_model(get_llm_client('scripted', api_base={endpoint.url!r}, media_inputs=['image']))\n"
        "photo, other = Image.from_file('a.png'), Image.from_url('https://example.org/a.png')"
    )
    code = "show(Audio.from_file('a.wav')); display(Video.from_file('a.mp4')); show(other); File.from_file('a.pdf')"
    endpoint.script(py(code), "Red.")
    ran = kernel.run("%%agent\nWhat colour is photo?")
    assert pictures(endpoint.requests[0]) == [f"data:image/png;base64,{b64(picture())}"]
    assert "<audio controls" in ran.html
    assert "<video controls" in ran.html
    assert "<img" not in ran.html
    assert any(output.get("application/pdf") == b64(PDF) for output in ran.outputs)
    assert "not set to take audio" in ran.text
    assert kernel.run("photo").outputs[0]["image/png"] == b64(picture())


ANSWERS = {
    "openai/gpt-4o": {
        "choices": [
            {"index": 0, "message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
        ]
    },
    "anthropic/claude-sonnet-4-5": {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "claude-sonnet-4-5",
        "content": [{"type": "text", "text": "ok"}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    },
    "gemini/gemini-2.5-flash": {
        "candidates": [
            {"content": {"role": "model", "parts": [{"text": "ok"}]}, "finishReason": "STOP"}
        ],
        "usageMetadata": {"promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2},
    },
}


def leaving_litellm(model, media):
    """The body that a provider would get."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            answer = json.dumps(ANSWERS[model]).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        base, kinds = f"http://127.0.0.1:{server.server_port}", [item.kind for item in media]
        try:
            llm = get_llm_client(
                model, api_base=base, api_key="test-key-0000", route="litellm", media_inputs=kinds
            )
            assert Critic(llm=llm).judge(media) == "ok"
        finally:
            server.shutdown()
    return bodies[0]


@pytest.fixture
def four():
    return [
        Image.from_bytes(picture()),
        File.from_bytes(PDF),
        Audio.from_bytes(sound()),
        Video.from_bytes(MP4),
    ]


def test_openai_gets_its_shapes(four):
    parts = leaving_litellm("openai/gpt-4o", four[:3])["messages"][-1]["content"]
    assert [part[part["type"]] for part in parts if part["type"] != "text"] == [
        {"url": f"data:image/png;base64,{b64(picture())}"},
        {"file_data": f"data:application/pdf;base64,{b64(PDF)}", "filename": "attachment.pdf"},
        {"data": b64(sound()), "format": "wav"},
    ]


def test_anthropic_gets_its_shapes(four):
    parts = leaving_litellm("anthropic/claude-sonnet-4-5", four[:2])["messages"][-1]["content"]
    assert [(part["type"], part["source"]) for part in parts if part["type"] != "text"] == [
        (kind, {"type": "base64", "media_type": item.media_type, "data": b64(item.data)})
        for kind, item in zip(["image", "document"], four, strict=False)
    ]


def test_gemini_gets_its_shapes(four):
    parts = leaving_litellm("gemini/gemini-2.5-flash", four)["contents"][-1]["parts"]
    assert [part["inline_data"] for part in parts if "text" not in part] == [
        {"mime_type": item.media_type, "data": b64(item.data)} for item in four
    ]


def test_predict_gets_the_values_of_pandas_objects():
    frame = pd.DataFrame({"region": pd.Categorical(["north", None]), "qty": pd.array([7, None])})
    agent = critic("Ok")
    agent.judge(
        [frame.columns, frame.region.unique(), frame.qty.array, {"due": pd.NaT, "n": pd.NA}]
    )
    assert agent.llm.requests[0]["messages"][-1]["content"].endswith(
        '[["region", "qty"], ["north", NaN], [7, null], {"due": null, "n": null}]'
    )
