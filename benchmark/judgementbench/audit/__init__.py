"""How a judge behaves, apart from how well it scores: its biases, and its consistency."""
