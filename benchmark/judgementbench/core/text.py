"""Making text from outside fit to store and to compare."""

from unicodedata import normalize


def encodable(text: str) -> str:
    """Half a surrogate pair is legal in JSON, but could not be sealed."""
    return text.encode(errors="replace").decode()


def folded(text: str) -> str:
    """Without differences of case or of Unicode form."""
    return normalize("NFKC", text).casefold()
