"""How numbers and lists are written, so that a terminal and a page write them alike."""

from judgementbench.core.phrases import counted, listed, money, number, percent, signed, span

__all__ = ["counted", "listed", "money", "number", "percent", "signed", "span"]
