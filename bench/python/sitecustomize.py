"""Logs each call of a project's tools to tool-calls.jsonl beside this file, in the same way on both sides."""

import contextvars
import functools
import importlib.machinery
import inspect
import json
import os
import sys

LOG = os.path.join(os.path.dirname(__file__), "tool-calls.jsonl")

# A tool that calls its parent class, or another tool, counts as one call.
inside_tool = contextvars.ContextVar("inside_tool", default=False)


def observe(cls, method_name):
    method = cls.__dict__.get(method_name)
    if not inspect.isfunction(method) or inspect.iscoroutinefunction(method):
        return

    @functools.wraps(method)
    def logged(self, *args, **kwargs):
        if inside_tool.get():
            return method(self, *args, **kwargs)
        given = {**dict(enumerate(args)), **kwargs}
        call = {"name": self.name, "args": {str(k): v for k, v in given.items() if v is not None}, "raised": True}
        token = inside_tool.set(True)
        try:
            result = method(self, *args, **kwargs)
            call["raised"] = False
            return result
        finally:
            inside_tool.reset(token)
            with open(LOG, "a", encoding="utf-8") as log:
                log.write(json.dumps(call, sort_keys=True, default=str) + "\n")

    setattr(cls, method_name, logged)


def observe_tools(module):
    inherited = getattr(module.BaseTool.__init_subclass__, "__func__", None)

    def on_subclass(cls, **kwargs):
        if inherited:
            inherited(cls, **kwargs)
        # CrewAI's own tools, for delegation and memory, are part of its agent loop.
        if not cls.__module__.startswith("crewai."):
            observe(cls, "_run")

    # Evercrew wraps a tool's methods in a later hook, so a call that it answers from its records is not logged.
    module.BaseTool.__init_subclass__ = classmethod(on_subclass)
    observe(module.Tool, "_run")
    observe(module.Tool, "run")


class BaseToolFinder:
    """Waits for the program to import CrewAI, so that the order of its imports does not change."""

    def find_spec(self, name, path, target=None):
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "crewai.tools.base_tool" else None
        if spec:
            execute = spec.loader.exec_module

            def exec_module(module):
                execute(module)
                observe_tools(module)

            spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, BaseToolFinder())
