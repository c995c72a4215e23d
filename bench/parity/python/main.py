"""Runs the cases of one JSON file on CrewAI, and writes what happened to another."""

import json
import os
import sys
from pathlib import Path

if os.environ.get("CREWAI_DISABLE_TELEMETRY") != "true":
    sys.exit("Use `npm run parity`, which turns CrewAI's telemetry off first.")

from crews import run_crew
from flows import run_flow


def main(cases_file: Path, observed_file: Path) -> None:
    cases = json.loads(cases_file.read_text())
    observed = {name: run_flow(name) for name in cases["flows"]}
    for name, data in cases["crews"].items():
        folder = observed_file.parent / name / "output"
        folder.mkdir(parents=True)
        os.chdir(folder)
        observed[name] = run_crew(name, data)
    observed_file.write_text(json.dumps(observed, default=str))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
