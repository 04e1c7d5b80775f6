"""Computes statistics, as pure functions on arrays. docs/statistics.md defines each and says why."""
