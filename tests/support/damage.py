"""Hypothesis strategies that spoil something valid. Random input would rarely get past a reader's first check."""

from hypothesis import strategies as st

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "x", "\0", "\ud800", 10**400]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab", max_size=1), inner, max_size=2),
    max_leaves=3,
)


@st.composite
def spliced(draw, content):
    """`content` with a run of its bytes replaced, or cut short."""
    start = draw(st.integers(0, len(content)))
    end = start + draw(st.sampled_from([0, 1, 2, 8, len(content)]))
    return content[:start] + draw(st.binary(max_size=4)) + content[end:]


@st.composite
def altered(draw, value):
    """A JSON value with one part, at any depth, replaced or left out."""
    return _altered_at(value, draw(st.sampled_from(list(_paths(value)))), draw(st.lists(JSON, max_size=1)))


def _parts(value):
    return list(value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ())


def _paths(value):
    for key, part in _parts(value):
        yield from ((key, *rest) for rest in [(), *_paths(part)])


def _altered_at(value, path, replacements):
    key, *rest = path
    copy = value.copy()
    if rest:
        copy[key] = _altered_at(value[key], rest, replacements)
    elif replacements:
        copy[key] = replacements[0]
    else:
        del copy[key]
    return copy
