"""How a judge behaves, apart from how well it scores: its biases, and its consistency.

Claims that are registered before the calls are made, and then evaluated.
"""
