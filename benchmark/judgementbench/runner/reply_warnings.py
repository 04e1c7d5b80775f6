"""What a model's replies can show that its user should know at once."""

from collections.abc import Callable

from judgementbench.core.records import Reply, RequestOption, Stop
from judgementbench.runner.request_options import CONSEQUENCES


class ReplyWarnings:
    """Each is given once."""

    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._has_lacked_logprobs = False

    def check(self, reply: Reply, options: frozenset[RequestOption]) -> None:
        """`options` are those that its request was sent with."""
        logprobs = RequestOption.LOGPROBS
        if logprobs in options and not reply.tail and reply.stop == Stop.FINISHED and not self._has_lacked_logprobs:
            self._has_lacked_logprobs = True
            self._warn(f"was asked for {logprobs}, and gave none. {CONSEQUENCES[logprobs]}")
