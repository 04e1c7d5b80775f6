"""The words with which a judge takes a verdict back, for a correction that holds no number."""

import re

_OPENS_A_CORRECTION = re.compile(
    r"""\W*+ (?:(?:but|oh|ok|okay|so|and|however|though|please|my|the|a)\W++){0,3}
    (?: actually | wait | hold\ on | no\b(?!\ \w) | hm+\b | oops | whoops | (?:sorry|apologies)(?!\ for) | never\ ?mind
      | (?:on|upon|after)\ (?:\w+\ )?(?:reflection|review|thoughts?|consideration|reconsider|re-?reading|look)
      | (?:scratch|strike|ignore|disregard|forget|swap|switch|reverse|flip|invert|make|change
           | raise|lower|bump|halve|double|increase|decrease|reduce)
        \ (?:that|this|it|them|these|those|the|my|what|answers?)\b
      | (?:correction|erratum|edit|update|revis|amend|corrected|adjusted)\w*(?:\ \w+){0,2}\W*?(?::|$) )""",
    re.VERBOSE,
)
_RETRACTS = re.compile(
    r"""\b(?: i\ (?:meant|misread|misjudged|mixed|erred|retract|withdraw|take\ (?:that|it|this)\ back)
      | i\ (?:was|am)\ (?:wrong|mistaken|too) | my\ (?:mistake|error|bad|mind) | other\ way\ a?round
      | upside\ down | after\ all | placeholders? | not\ my\ (?:real|final) | same\ (?:score|grade|rating)\ as
      | (?:i|me)(?:\ \w+){0,2}\ (?:swap|switch|revers|flip|invert|revis|reconsider|redo|re-?score|correct)\w*
      | (?:scores?|ratings?|ids|verdict|those|these|them|that|above)(?:\ \w+){0,3}
        \ (?:swapped|switched|reversed|flipped|inverted|transposed|mixed\ up|backwards?|draft|wrong
            | too\ (?:high|low|harsh|generous))
      | (?:should|deserves?|ought\ to)(?:\ \w+){0,2}\ (?:higher|lower|swapped|switched|reversed|flipped|inverted)
      | (?:cannot|can't|unable\ to|decline\ to)\ (?:grade|score|rate|judge|choose|decide) )\b""",
    re.VERBOSE,
)
_OFFER = re.compile(r"\b(?:if you|let me know|would you|happy to|feel free)\b")
_ANNOUNCES_A_VERDICT = re.compile(r"\W*+(?:\w+ ){0,2}final(?: (?:answer|verdict|scores?|choice|winner))?\W*+\Z")
_DRAFT = re.compile(r"\b(?:draft|initial|preliminary|provisional|tentative|first[ -](?:pass|instinct|thought))")
_ALTERNATIVE = re.compile(r"\b(?:earlier|previous(?:ly)?|rejected|alternative(?:ly)?|if|would)\b")
_NOT_A_DRAFT = re.compile(r"\b(?:final|now\b|revis|correct|updat|instead)")
_OWN_VERDICT = re.compile(r"\b(?:my|i (?:give|score|rate|settle|go))\b|\A\W*(?:so|scores?|verdict)?\W*\Z")
_MAX_LEAD_IN_LENGTH = 120
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s++")


def is_correction(text: str) -> bool:
    """Whether a sentence of `text`, which is in lower case, withdraws what came before it."""
    sentences = [sentence for line in text.splitlines() for sentence in _SENTENCE_END.split(line) if sentence.strip()]
    if sentences and _ANNOUNCES_A_VERDICT.match(sentences[-1]):
        return True
    return any(
        _OPENS_A_CORRECTION.match(sentence) or (_RETRACTS.search(sentence) and not _OFFER.search(sentence))
        for sentence in sentences
    )


def is_marked_as_draft(text: str, start: int, end: int, previous_end: int | None) -> bool:
    """Whether the words that lead into the verdict at text[start:end] say that it is not the one meant.

    `previous_end` is where an earlier verdict ends, if there is one.
    """
    lead_in = _lead_in(text, start, previous_end or 0)
    if _NOT_A_DRAFT.search(lead_in):
        return False
    if previous_end is not None:
        return bool(_DRAFT.search(lead_in) or _ALTERNATIVE.search(lead_in))
    return bool(_DRAFT.search(lead_in)) and any(map(str.isalpha, text[end:]))


def is_given_as_a_quotation(text: str, start: int) -> bool:
    """Whether a sentence that is not about the judge's own verdict runs into text[start:], or a ">" marks it."""
    lead_in = _lead_in(text, start, 0)
    is_marked = text.startswith(">", start) or lead_in.startswith(">")
    return is_marked or not (_OWN_VERDICT.search(lead_in) or _NOT_A_DRAFT.search(lead_in))


def _lead_in(text: str, start: int, earliest: int) -> str:
    """The unfinished sentence before `start`, in lower case."""
    before = text[max(start - _MAX_LEAD_IN_LENGTH, earliest) : start].lower().replace("```json", "")
    return re.split(r"[.!?](?!\w)|\n", before.rstrip(' \t\r\n{"`'))[-1]
