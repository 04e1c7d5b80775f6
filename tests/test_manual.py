"""Each option, Python name and field that the manual shows exists. tests/cli/test_docs.py checks whole commands."""

import ast
import builtins
import inspect
import json
import math
import re
from pathlib import Path

import pytest
from pydantic import BaseModel

import judgementbench as jb
from tests.support import scenario
from tests.support.space import read_csv

ROOT = Path(__file__).parents[1]
PAGES = {ROOT / "README.md", *ROOT.glob("docs/*.md")} - {ROOT / "docs/architecture.md", ROOT / "docs/figures.md"}
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in sorted(PAGES))
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
SPANS = {" ".join(span.split()) for span in re.findall(r"`([^`]+)`", BLOCK.sub("", MANUAL))}
COMMANDS = scenario.commands()
EXPORTS = {name: getattr(jb, name) for name in jb.__all__}

# These belong to Inspect, vLLM, Ollama, npm and the providers.
FOREIGN = {"--epochs", "--log-dir", "--sample-id", "--reasoning-parser", "num_ctx", "node_modules", "service_tier"}
ONLY_IN_SEALED_FILES = {"reply_key"}
# It needs a larger workspace than the scenario's. tests/scoring/test_moving_target.py reads it.
PRINTED_ELSEWHERE = {"keeping_up_by_release"}


def shown(pattern):
    """What the pattern's group matches, in each piece of inline code that the pattern matches whole."""
    return {match[1] for span in SPANS if (match := re.fullmatch(pattern, span))}


def public_callables(*more_classes):
    """As (name, its parameters): what the package exports, and the methods of its classes."""
    for name, value in EXPORTS.items():
        if inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception)):
            yield name, dict(inspect.signature(value).parameters)
    for class_ in [*filter(inspect.isclass, EXPORTS.values()), *more_classes]:
        for name, method in inspect.getmembers(class_, inspect.isfunction):
            if not name.startswith("_"):
                yield name, dict(list(inspect.signature(method).parameters.items())[1:])


def fits(arguments, real):
    """Whether the real parameters include those shown, in that order and with those defaults."""
    try:
        given = ast.parse(f"def f({arguments}): pass").body[0].args
    except SyntaxError:  # A call with values, such as `init("mine")`.
        return set(re.findall(r"(\w+)=", arguments)) <= real.keys()
    positional, keywords = ([each.arg for each in part] for part in (given.args, given.kwonlyargs))
    defaults = [
        *zip(positional[::-1], given.defaults[::-1], strict=False),
        *zip(keywords, given.kw_defaults, strict=True),
    ]
    return (
        positional == list(real)[: len(positional)]
        and set(keywords) <= real.keys()
        and all(real[name].default == ast.literal_eval(value) for name, value in defaults if value)
    )


def words_in(value, with_text=False):
    """The keys of some JSON, at any depth. Its text holds names too, such as those of findings."""
    if isinstance(value, dict):
        return set(value) | words_in(list(value.values()), with_text)
    if isinstance(value, list):
        return {word for member in value for word in words_in(member, with_text)}
    return {value} if with_text and isinstance(value, str) else set()


def blocks(language):
    return "".join(text for its_language, text in BLOCK.findall(MANUAL) if its_language == language)


def settings(model=BaseModel):
    own = set(model.model_fields) if model.__module__.startswith("judgementbench") else set()
    return own.union(*map(settings, model.__subclasses__()))


def test_every_option_belongs_to_some_command():
    parameters = [parameter for command in COMMANDS.values() for parameter in command.params]
    real = {"--help", "--version", *(name for each in parameters for name in each.opts + each.secondary_opts)}
    options = {option for span in shown("(--.*)") for option in re.findall(r"(?<!\S)--[a-z-]+", span)}
    assert len(options) > 30
    assert options - real - FOREIGN == set()


def test_every_subcommand_that_is_listed_beside_its_group_exists():
    rows = re.findall(r"^\| `jb (\w+)` \| (?:\[.*?\): )?((?:`\w+`(?:, )?)+)", MANUAL, re.MULTILINE)
    listed = {f"{group} {word}" for group, words in rows for word in re.findall(r"\w+", words)}
    assert len(listed) > 10
    assert listed - COMMANDS.keys() == set()


def test_every_python_name_is_exported():
    names = shown(r"((?:[A-Z][a-z]+){2,})") | set(re.findall(r"\bjb\.(\w+)", MANUAL))
    for imported in re.findall(r"from judgementbench import (\([^)]*\)|.*)", MANUAL):
        names |= set(re.findall(r"\w+", imported))
    assert len(names) > 10
    assert names - EXPORTS.keys() - set(dir(builtins)) == set()


def test_every_function_and_method_takes_the_parameters_shown(space):
    real = list(public_callables(type(jb.Benchmark(space.root).task_list())))
    calls = {span: span[:-1].split("(", 1) for span in shown(r"(?:jb\.|benchmark\.)?(\w+\((?:[^()]|\(\))*\))")}
    assert len(calls) > 30
    assert [
        span
        for span, (name, arguments) in calls.items()
        if name != "help" and not any(fits(arguments, parameters) for its_name, parameters in real if its_name == name)
    ] == []


@pytest.fixture
def printed(tmp_path, services, demo, small_demo):
    """The JSON that every command prints, and that of a site and of an exchange of calls."""
    services.polls_needed = math.inf
    scenario.prepare(tmp_path, services)
    with_json = tuple(f"{name} " for name, each in COMMANDS.items() if any("--json" in p.opts for p in each.params))
    texts = [demo.jb("findings", "--json").out]  # Some findings need more entries than the scenario has.
    for step in scenario.STEPS:
        options = ["--json"] if f"{step} ".startswith(with_json) else []
        result = scenario.run_step(step, *options)
        assert result.status in (0, 3) or step == "check", f"{step}: {result.text}"
        texts += [result.out] if options else []
    texts += [Path("site/leaderboard.json").read_bytes(), *Path("results.jsonl").read_bytes().splitlines()]
    return [json.loads(text) for text in texts]


def test_every_field_setting_and_column_exists(printed, tmp_path):
    fields = set(re.findall(r'"(\w+)":', re.sub(r'"by_task": {.*?}', "", blocks("json"))))
    assert fields - words_in(printed) == set()

    benchmark = jb.Benchmark("workspace")
    items, analysis = benchmark.reveal_items(scenario.A), benchmark.analyse()
    real = words_in(printed, with_text=True) | settings()
    real |= {*items, *dir(items.replies[0][0]), *analysis.leaderboard(), *analysis.item_scores()}
    real |= {column for path in tmp_path.glob("site/*.csv") for column in read_csv(path)[0]}
    real |= {word for name, parameters in public_callables() for word in (name, *parameters)}
    words = shown(r"([a-z]+_[a-z_]*)(?: ?=.*)?") | set(re.findall(r"^([a-z]+_\w+) =", blocks("toml"), re.MULTILINE))
    assert len(words) > 30
    assert words - real - FOREIGN - ONLY_IN_SEALED_FILES - PRINTED_ELSEWHERE == set()
