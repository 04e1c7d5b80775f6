"""Making text from outside fit to store."""


def encodable(text: str) -> str:
    """Half a surrogate pair is legal in JSON, but could not be sealed."""
    return text.encode(errors="replace").decode()
