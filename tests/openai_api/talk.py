def chat(*texts):
    """The user's and the assistant's messages, in turn."""
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def content_of(reply):
    """Of a completion or a stream."""
    if hasattr(reply, "choices"):
        return reply.choices[0].message.content
    return "".join(chunk.choices[0].delta.content or "" for chunk in reply if chunk.choices)
