"""Claims that are registered before the calls are made, and then evaluated."""
