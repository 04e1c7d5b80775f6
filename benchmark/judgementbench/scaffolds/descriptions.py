"""How a scaffold asks, in words for a report's readers. They come from its settings, and quote none of its text."""

from functools import cache

from judgementbench.core.config import read_utf8
from judgementbench.core.workspace import shipped
from judgementbench.scaffolds.groups import Groups
from judgementbench.scaffolds.guidance import EXAMPLES, LEARNED_RUBRIC, RUBRIC
from judgementbench.scaffolds.loading import load_kind
from judgementbench.scaffolds.pairwise import Pairwise
from judgementbench.scaffolds.protocol import Kind
from judgementbench.scaffolds.tournament import Tournament

_GUIDANCE = {
    RUBRIC: "It is told what the raters were asked.",
    EXAMPLES: "It is shown graded answers to other tasks.",
    LEARNED_RUBRIC: "It is given a rubric drafted from other tasks' grades.",
}
_ADVICE = "It is given general advice on what makes an answer good, and looks for flaws first."
# What no setting shows. It holds only while the prompt is, word for word, that of the built-in scaffold.
_BUILT_IN_PROMPTS = {
    "plain": "It is given no advice.",
    "engineered": _ADVICE,
    "engineered-original": _ADVICE,
    "audience": "It is asked to predict the grades of a described panel.",
    "critique": "The first round lists each answer's flaws.",
}


def describe(kind: Kind) -> str:
    sentences = [_method(kind)]
    if kind.templates:
        sentences += [_GUIDANCE[name] for name in kind.guidance_names]
        sentences.append(_built_in_prompts().get(tuple(kind.templates), "The prompt is this benchmark's own."))
    if kind.wording == "corrected":
        sentences.append("Where a task's wording was corrected, it sees the correction.")
    if kind.passes > 1:
        order = "the same order" if kind.fixed_order else "different orders"
        sentences.append(f"Its scores are averaged over {kind.passes} passes, in {order}.")
    return " ".join(filter(None, sentences))


def _method(kind: Kind) -> str:
    match kind:
        case Groups():
            return _scoring(kind)
        case Pairwise():
            return f"The model picks the better of two answers. Each answer meets up to {kind.matches} others."
        case Tournament():
            return "The model picks the better of two answers, in pairs that are chosen round by round."
    return "The model is asked by a method that another package provides."


def _scoring(kind: Groups) -> str:
    together = "one at a time" if kind.group_size == 1 else f"in lists of up to {kind.group_size}"
    if kind.matches:
        together = f"two at a time, each beside up to {kind.matches} others"
    facets = f" on {len(kind.facets)} facets with {kind.weights} weights" if kind.facets else ""
    rounds = " It does so in a second round, with its first reply in view." if kind.critique_prompt else ""
    return f"The model scores answers from {kind.scale[0]} to {kind.scale[1]}{facets}, {together}.{rounds}"


@cache
def _built_in_prompts() -> dict[tuple[str, ...], str]:
    kinds = {path.stem: load_kind(path, read_utf8(path)) for path in shipped("scaffolds/builtin").glob("*.toml")}
    return {tuple(kind.templates): _BUILT_IN_PROMPTS.get(name, "") for name, kind in sorted(kinds.items())}
