"""Runs a CrewAI program in its own interpreter, and hands each kickoff, tool call and question to an Evercrew worker.

The package needs nothing but CrewAI and what CrewAI installs. `docs/concepts/architecture.md` describes both sides.
"""
