"""Runs the function that the run's `argv` names: `module.function TAG [ARGUMENT...]`."""

import importlib
import os
import sys

module, function = sys.argv[1].split(".")
with open(f"{sys.argv[2]}.pids", "a") as pids:
    print(os.getpid(), file=pids)
program = getattr(importlib.import_module(module), function)


def run():
    return program(*sys.argv[3:])
