"""Reading time against the length of a reply, for ordinary replies and for runaway ones."""

import time

from bench.measuring import ratio
from judgementbench.scaffolds.replies import read_scores, read_winner

VERDICT = '{"scores": {"1": 7, "2": 3}, "winner": "1"}\n'
PIECES = [
    "Answer 1 is sound, and Answer 2 is vague. ",
    "Answer 1: 7/10\n",
    VERDICT,
    '"scores": {\\"1\\": 7, \\"2\\": 3, ',
    '\\"1\\": 7, ',
    '{"scores": ',
    '"scores": {"',
    '"winner": ',
    "//{1:\n",
    "<think>",
    "a <think> ",
    "</think>",
    "(thinking: ",
    "[Analysis]\n[Verdict]\n",
    "answers 1, ",
    "answer 1 (7) ",
    ", 1",
    "a ",
    "e\u0301\u0323",
    *"{[<(*'\u201c\" \n1a-#|:\\",
]
LENGTH = 6000


def seconds_to_read(reply, times):
    started = time.process_time()
    for _ in range(times):
        read_scores(reply, ["one", "two"], (0, 10))
        read_winner(reply, ["one", "two"])
    return (time.process_time() - started) / times


def figures(scratch):
    """Each piece is repeated alone, inside a verdict, before one and after one."""
    timings = []
    for piece in PIECES:
        for layout in ("@", '{"scores": {@', "@\n" + VERDICT, VERDICT + "@"):
            short, long = (layout.replace("@", piece * (length // len(piece))) for length in (LENGTH, 10 * LENGTH))
            # In turn, and for about as long, so that a busy machine slows both alike.
            turns = [(seconds_to_read(long, 1), seconds_to_read(short, 10)) for _ in range(3)]
            timings.append(tuple(map(min, zip(*turns, strict=True))))
    worst = max(timings, key=lambda pair: pair[0] / pair[1])
    yield ratio(f"Reading a reply of 60 KB against one of 6 KB, the worst of {len(timings)} kinds", *worst, "s", 15)
    yield ratio("The slowest kind at 60 KB against plain prose", max(timings)[0], timings[0][0], "s")
