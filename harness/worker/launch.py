"""`python launch.py MODULE ARGUMENT...` calls `main()` of one worker module."""

import importlib
import os
import sys
import types

if __name__ == "__main__":
    folder = os.path.dirname(os.path.realpath(__file__))
    # Our file names must not shadow the user's modules.
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    package = types.ModuleType("_relayfuzz")
    package.__path__ = [folder]
    sys.modules[package.__name__] = package
    importlib.import_module("_relayfuzz." + sys.argv[1]).main(*sys.argv[2:])
