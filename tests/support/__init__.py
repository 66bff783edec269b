"""What tests share: a scripted endpoint, a real kernel, and ways to write a model's replies."""


def py(code, prose=""):
    """A reply that runs `code`: a native tool call where tools are offered, else a fenced block."""
    return f"{prose}\n```python\n{code}\n```".lstrip()


def calls(*pairs, finish="tool_calls"):
    """A reply with native calls, from (name, JSON text of the arguments) pairs."""
    made = [
        {"id": f"id{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(pairs)
    ]
    message = {"role": "assistant", "content": None, "tool_calls": made}
    return {"index": 0, "message": message, "finish_reason": finish}


def says(content, finish="stop"):
    return {
        "index": 0,
        "message": {"role": "assistant", "content": content},
        "finish_reason": finish,
    }


def last_message(requests):
    """What the model was told last."""
    return requests[-1]["messages"][-1]["content"]
