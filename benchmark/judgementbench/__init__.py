"""Measure how well language models judge ideas that have no answer key.

What this module exports is the whole public Python API. Every submodule is internal.
"""

__version__ = "0.1.0"

__all__ = ["__version__"]
