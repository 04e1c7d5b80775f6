"""Simulated judges, named `sim/...`. They read the prompt and answer in text, as a model does.

They know each item's true quality from a sealed file of their own, never from gold. They cannot read
advice, so a scaffold changes their scores only through what it shows together, in what order and how often.
"""

from judgementbench.providers.simulated.judge import SimulatedClient, SimulatedJudge
from judgementbench.providers.simulated.simulation import SIMULATION, SimulatedItem, Simulation, Traits, simulation_path

__all__ = [
    "SIMULATION",
    "SimulatedClient",
    "SimulatedItem",
    "SimulatedJudge",
    "Simulation",
    "Traits",
    "simulation_path",
]
