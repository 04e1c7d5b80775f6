"""Measures how well language models judge ideas that have no answer key.

`__init__.pyi` lists the whole public Python API. Each name loads on first use, so that the command line starts at once.
Every submodule is internal.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
