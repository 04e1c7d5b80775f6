"""Measuring a whole process, start-up included."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Used:
    wall: float
    cpu: float
    megabytes: float


@dataclass(frozen=True)
class Figure:
    name: str
    ours: float
    theirs: float
    unit: str
    at_most: float | None = None

    @property
    def is_met(self):
        return self.at_most is None or self.ours / self.theirs <= self.at_most

    def __str__(self):
        target = "" if self.at_most is None else f"  target {self.at_most:.2f}: {'met' if self.is_met else 'MISSED'}"
        return (
            f"{self.name}\n    {self.ours:.3g} / {self.theirs:.3g} {self.unit} = {self.ours / self.theirs:.2f}{target}"
        )


def measure(*command):
    started = time.monotonic()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{errors.decode()}")
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return Used(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_megabyte)
