"""Describes what users' scripts can rely on, as plain data that can be stored and compared."""

import dataclasses
import inspect
import json
import re
from functools import cached_property
from pathlib import Path

import click

import judgementbench
from judgementbench import cli
from tests.contract import scenario

_MADE_ONLY_BY_US = ("CellStatus", "Estimate", "PreparedRun")
_FIELD_NAME = re.compile(r"[a-z_]+")


def commands(command=cli.jb, name="jb"):
    """By command, then by option or by the argument's position."""
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    parameters = {f"argument {position}": _parameter(argument) for position, argument in enumerate(arguments, 1)}
    for option in command.params:
        if option not in arguments:
            parameters |= dict.fromkeys(option.opts + option.secondary_opts, _parameter(option))
    found = {name: parameters}
    for word, subcommand in sorted(getattr(command, "commands", {}).items()):
        found |= commands(subcommand, f"{name} {word}")
    return found


def _parameter(parameter):
    info = parameter.to_info_dict()
    described = {
        "type": info["type"]["name"],
        "required": parameter.required,
        "values": 0 if info.get("is_flag") else parameter.nargs,
        "repeats": parameter.multiple,
        "default": json.loads(json.dumps(info["default"], default=str)),
    }
    return described | {
        key: info["type"][key] for key in ("choices", "min", "max") if info["type"].get(key) is not None
    }


def exports():
    """Each exported name, and each public member of an exported class."""
    found = {}
    for name in judgementbench.__all__:
        value = getattr(judgementbench, name)
        found[name] = None if name in _MADE_ONLY_BY_US else _signature(value)
        if inspect.isclass(value):
            found |= {f"{name}.{member}": signature for member, signature in _members(value).items()}
        if inspect.isclass(value) and issubclass(value, Exception):
            found |= {f"{name} is a {base.__name__}": None for base in value.__mro__[1:-2]}
    return found


def _members(class_):
    ours = [base for base in class_.__mro__ if base.__module__.startswith("judgementbench")]
    members = {
        name: None if isinstance(value, property | cached_property) else _signature(getattr(class_, name))
        for base in ours
        for name, value in vars(base).items()
        if not name.startswith(("_", "model_"))
    }
    if dataclasses.is_dataclass(class_):
        members |= dict.fromkeys(field.name for field in dataclasses.fields(class_))
    return dict(sorted(members.items()))


def _signature(value):
    """Each parameter as [name, kind, default]. Annotations are left out, since no program depends on them."""
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return None
    return [
        [parameter.name, parameter.kind.name, None if parameter.default is parameter.empty else repr(parameter.default)]
        for parameter in inspect.signature(value).parameters.values()
    ]


def results(folder, server):
    """The fields and types in each command's JSON, and the columns of each data frame."""
    scenario.prepare(folder, server)
    has_json = {name.removeprefix("jb ") for name, parameters in commands().items() if "--json" in parameters}
    found = {}
    for step in scenario.STEPS:
        name = next((name for name in has_json if f"{step} ".startswith(f"{name} ")), None)
        result = scenario.run_step(step, *["--json"] if name else [])
        assert result.status in (0, 3) or step == "check", f"{step}: {result.text}"
        if name:
            key = f"jb {name} --dry-run" if "--dry-run" in step else f"jb {name}"
            found.setdefault(key, set()).update(_fields(json.loads(result.out)))
    assert {f"jb {name}" for name in has_json} <= found.keys()
    found["leaderboard.json"] = set(_fields(json.loads(Path("site/leaderboard.json").read_text())))
    for name, frame in _frames().items():
        found[name] = {f"index {frame.index.name}", *(f"{place} {column}" for place, column in enumerate(frame))}
    return {name: sorted(fields) for name, fields in found.items()}


def _frames():
    benchmark = judgementbench.Benchmark("workspace")
    analysis = benchmark.analyse()
    return {
        "Benchmark.tasks": benchmark.tasks(),
        "Benchmark.estimate": benchmark.estimate("control/length"),
        "Benchmark.run": benchmark.run("control/length"),
        "Analysis.leaderboard": analysis.leaderboard(),
        "Analysis.item_scores": analysis.item_scores(),
        "Analysis.findings": analysis.findings(),
        "standings": judgementbench.standings([[1, 2], [2, 1]]),
    }


def _fields(value, path=""):
    """A key that is no field's name, such as a task's id, becomes *."""
    if isinstance(value, dict):
        for key, member in value.items():
            name = key if _FIELD_NAME.fullmatch(key) else "*"
            yield f"{path}.{name}"
            yield from _fields(member, f"{path}.{name}")
    elif isinstance(value, list):
        yield f"{path}: list"
        for member in value:
            yield from _fields(member, f"{path}[]")
    elif value is not None:
        yield f"{path}: {'boolean' if isinstance(value, bool) else 'text' if isinstance(value, str) else 'number'}"
