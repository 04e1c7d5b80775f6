"""The benchmark's version: scores may be compared only between publications that share it."""

from judgementbench.analysis.results import Results
from judgementbench.core.hashing import digest
from judgementbench.scaffolds import ScaffoldLibrary

_METHOD = 2
"""Raise this whenever a corrected statistic can move a score or a rank, which it does in earlier releases too."""


def benchmark_version(results: Results, library: ScaffoldLibrary) -> str:
    """It covers the tasks, the gold, the metric, the method and the scaffolds that have scores, but not the models."""
    scaffolds = {entry.scaffold for entry in results.scored_entries if not entry.is_blend}
    return digest(_METHOD, results.fingerprint, {name: library.fingerprint(name) for name in scaffolds})[:12]
