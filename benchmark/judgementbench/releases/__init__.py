"""Freezes the benchmark under a name, and says what has changed since."""
