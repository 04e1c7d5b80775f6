"""Simulated judges, named `sim/...`. They read the prompt and answer in text, as a model does.

They know each item's true quality from a sealed file of their own, never from gold. They cannot read
advice, so a scaffold changes their scores only through what it shows together, in what order and how often.
"""

from judgementbench.providers.simulated.judge import SimulatedClient, SimulatedJudge
from judgementbench.providers.simulated.simulation import WORLD, Traits, Truth, World, world_path

__all__ = ["WORLD", "SimulatedClient", "SimulatedJudge", "Traits", "Truth", "World", "world_path"]
