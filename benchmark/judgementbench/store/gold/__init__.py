"""What people made of each task's items. Nothing on a judge's side may import this package."""

from judgementbench.store.gold.files import load_gold, load_log, save_gold
from judgementbench.store.gold.log import Clash, GoldLog
from judgementbench.store.gold.state import Gold, GoldChange, ItemCode, Packet, Scope, Settlement

__all__ = [
    "Clash", "Gold", "GoldChange", "GoldLog", "ItemCode", "Packet", "Scope", "Settlement", "load_gold",
    "load_log", "save_gold",
]  # fmt: skip
