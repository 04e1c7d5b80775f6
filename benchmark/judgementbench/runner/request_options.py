"""Finding out, by trial, which request options a model does not take."""

import re
from collections.abc import Callable, Iterator

from judgementbench.core.records import UNNAMED_SETTING, Cause, Fault, Request, RequestOption

_SETTINGS = {
    RequestOption.LOGPROBS: re.compile("logprobs"),
    RequestOption.SCHEMA: re.compile("format|schema"),
    RequestOption.NO_CACHE_WRITES: re.compile("prompt_cache"),
    RequestOption.CACHE_BREAKPOINT: re.compile("cache"),
    RequestOption.LONG_REPLIES: re.compile(r"max_\w*tokens"),
}
CONSEQUENCES = {
    RequestOption.LOGPROBS: "A verdict counts as certain, not by its probability.",
    RequestOption.SCHEMA: "More replies may stay unreadable.",
    RequestOption.NO_CACHE_WRITES: "Input may cost a quarter more.",
    RequestOption.CACHE_BREAKPOINT: "A shared system prompt is paid for in full each time.",
    RequestOption.LONG_REPLIES: "Long replies will be cut off: set max_tokens to the most that it takes.",
}


def suspected(present: frozenset[RequestOption], rejection: Fault) -> frozenset[RequestOption]:
    """The options that a rejection may be about. One that names a setting of the user's is about none."""
    if rejection.setting in (None, UNNAMED_SETTING):
        return present
    return frozenset(option for option in present if _SETTINGS[option].search(rejection.setting or ""))


def describe_omission(option: RequestOption) -> str:
    return f"refused a request with {option}, which is now sent without. {CONSEQUENCES[option]}"


class OptionFallback:
    """An option is left out only if the same request is rejected with it and then answered without it."""

    def __init__(self, added_by_client: frozenset[RequestOption], warn: Callable[[str], None]) -> None:
        self.refused: frozenset[RequestOption] = frozenset()
        """Left out of every request for the rest of the run."""
        self._added_by_client = added_by_client
        self._warn = warn
        self._accepted: set[RequestOption] = set()
        self._warned_of: set[RequestOption] = set()

    def trials(self, request: Request, fault: Fault) -> Iterator[frozenset[RequestOption]]:
        """What to leave out in turn, after this fault. A rejected request is not billed."""
        present = request.options(self._added_by_client)
        if fault.cause == Cause.TOO_LARGE:
            suspects = present & {RequestOption.LONG_REPLIES}
        else:
            suspects = suspected(present, fault)
            if suspects and fault.setting in (None, UNNAMED_SETTING):
                yield frozenset()  # It may have been a passing one.
        yield from (frozenset([option]) for option in sorted(suspects))
        if suspects and len(present) > 1:
            yield present

    def note_answered(self, request: Request) -> None:
        self._accepted |= request.options(self._added_by_client)
        # One that the model has taken before was refused only for this request, such as a schema that is too large.
        self.refused |= request.omitted - self._accepted
        for option in sorted(request.omitted - self._warned_of):
            self._warned_of.add(option)
            self._warn(f"refused a request with {option}, and answered the same one without. {CONSEQUENCES[option]}")
