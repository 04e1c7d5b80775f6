"""Sealed storage. Tasks, grades and replies reach the disk through this package alone."""

from judgementbench.vault.bundles import CANARY, Format, Vault
from judgementbench.vault.shelf import Shelf

__all__ = ["CANARY", "Format", "Shelf", "Vault"]
