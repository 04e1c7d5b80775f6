"""All that a workspace keeps sealed, who may open it, and the search for anything that has leaked from it."""

from judgementbench.store.folders import BundleFolder
from judgementbench.store.vault import CANARY, Envelope, Format, Vault

__all__ = ["CANARY", "BundleFolder", "Envelope", "Format", "Vault"]
