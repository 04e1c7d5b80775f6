"""Ways of asking: which calls to make, and how replies become one score per item."""

from judgementbench.scaffolds.library import ScaffoldLibrary
from judgementbench.scaffolds.protocol import Kind, Outcome, Planner, Reading, Scaffold
from judgementbench.scaffolds.replay import Replay

__all__ = ["Kind", "Outcome", "Planner", "Reading", "Replay", "Scaffold", "ScaffoldLibrary"]
