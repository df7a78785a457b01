"""A resumable, high-throughput batch evaluator for language models.

The names in `__init__.pyi` are the public interface, and every other module is private. Each name
is imported on first use, so that the command line starts at once.
"""

import lazy_loader

__version__ = "0.2.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
