"""An entry point that only defines `run`, and keeps its classes and variables to itself."""

import os
import sys
from pathlib import Path

from common import note
from crewai.flow.flow import Flow, listen, start
from pydantic import BaseModel

Path(f"{sys.argv[2]}.pids").write_text(str(os.getpid()))
scores = {"low": 1, "high": 2}
report = open("report.txt", "w")  # noqa: SIM115


class State(BaseModel):
    best: str = ""


class Ranking(Flow[State]):
    @start()
    def rank(self):
        note("rank")
        scores["low"] = scores.pop("low")
        self.state.best = "high"

    @listen(rank)
    def write(self):
        report.write("written")


def run():
    ranking = Ranking()
    ranking.kickoff()
    input("Go on?")
    report.close()
    return [ranking.state.best, list(scores), Path("report.txt").read_text()]
