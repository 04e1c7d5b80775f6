"""Figures with their targets, and the measuring of a whole process."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

JB = Path(sys.executable).with_name("jb")


@dataclass(frozen=True)
class Used:
    wall: float
    cpu: float
    megabytes: float


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    target: str = ""
    is_met: bool = True

    def __str__(self):
        verdict = f"  target {self.target}: {'met' if self.is_met else 'MISSED'}" if self.target else ""
        return f"{self.name}\n    {self.value}{verdict}"


def ratio(name, ours, theirs, unit, at_most=None):
    value = f"{ours:.3g} / {theirs:.3g} {unit} = {ours / theirs:.2f}"
    if at_most is None:
        return Figure(name, value)
    return Figure(name, value, f"at most {at_most:.2f}", ours / theirs <= at_most)


def measure(*command):
    started = time.monotonic()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{errors.decode()}")
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Used(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_megabyte)
