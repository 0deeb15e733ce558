"""Switches CuPy's memory pool off when CuPy is imported, since no variable of its own does that.

Python runs this file at its start. It leaves `sys.path` as it would have been, and runs any file that it hides.
"""

import importlib.machinery
import os
import sys
from types import ModuleType


class CupyFinder:
    def find_spec(self, name: str, path: None, target: None = None) -> object:
        if name != "cupy":
            return None
        # Only those behind this one, since an earlier finder may be asking it in the same way.
        behind = sys.meta_path[[id(it) for it in sys.meta_path].index(id(self)) + 1 :]
        others = (it for it in behind if hasattr(it, "find_spec"))
        spec = next(filter(None, (it.find_spec(name, path, target) for it in others)), None)
        if spec and type(spec.loader) is importlib.machinery.SourceFileLoader:
            spec.loader = CupyLoader(name, spec.loader.path)
        return spec


class CupyLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if hasattr(module, "get_default_memory_pool"):
            module.cuda.set_allocator(None)


sys.path[:] = [it for it in sys.path if it != os.path.dirname(__file__)]
sys.meta_path.insert(0, CupyFinder())  # type: ignore[arg-type]
if importlib.machinery.PathFinder.find_spec(__name__):
    del sys.modules[__name__]
    importlib.import_module(__name__)
