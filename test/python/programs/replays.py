import asyncio
import datetime
import enum
import os
import random
import shutil
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import yaml
from common import TAG, ask, make_agent, make_crew, make_task, note, send_email, sent
from crewai.flow.flow import Flow, and_, listen, router, start
from crewai.tools import tool
from pydantic import BaseModel, Field


def read_values():
    return f"{datetime.datetime.now()} {datetime.date.today()} {time.time()} {random.random()} {uuid.uuid4()}"


def values():
    seen = [read_values(), time.strftime("%S")]
    with ThreadPoolExecutor(3) as pool:
        seen += pool.map(lambda _: ask(f"SAY {read_values()}"), range(3))
    note(seen)
    print("Pick a colour")
    return [input("Colour: "), click.confirm("Sure?")]


def crashes():
    drafts = []

    def keep(output):
        note("callback")
        drafts.append(output.raw)

    mail = make_task('CALL send_email {"to": "first"}', make_agent(tools=[send_email]), callback=keep)
    make_crew(mail, make_task(f"SAY {uuid.uuid4()}", output_file=f"{TAG}.txt")).kickoff()
    kept = Path(f"{TAG}.txt").read_text()
    Path(f"{TAG}.txt").unlink()
    return [sent, drafts, ask(f"SAY {kept}") == kept]


def empties_output():
    folder, single, scratch = Path(f"{TAG}-out"), Path(f"{TAG}-single"), Path(f"{TAG}-scratch")
    if folder.exists():
        shutil.rmtree(folder)
    os.makedirs(folder / "pages")
    single.unlink(missing_ok=True)
    scratch.write_text("temporary")
    os.remove(scratch)

    @tool("write")
    def write() -> str:
        """Writes the pages."""
        (folder / "pages" / "one").write_text("page")
        single.write_text("single")
        return "written"

    make_crew(make_task("CALL write {}", make_agent(tools=[write]))).kickoff()
    input("Go on?")
    found = [(folder / "pages" / "one").read_text(), single.read_text(), scratch.exists()]
    shutil.rmtree(folder)
    return [*found, folder.exists()]


def keeps_function():
    greeters = []

    def keep(output):
        note("callback")
        greeters.append(lambda name: f"{output.raw} {name}")

    ask("SAY hello", callback=keep)
    return greeters[0](input("Name?"))


def keeps_enum():
    seen = []

    def keep(output):
        note("callback")
        seen.append(output.output_format)

    # This is how Python 3.11.2 pickles every member.
    enum.Enum.__reduce_ex__ = lambda member, _: (getattr, (type(member), member.name))
    ask("SAY hello", callback=keep)
    input("Go on?")
    return [member.name for member in seen]


def diverges(file):
    ask(f"SAY {Path(file).read_text()}")
    input("Go on?")
    return ask("SAY finished")


def reworded():
    config = yaml.safe_load(Path("config/tasks.yaml").read_text())["greet"]
    greeting = make_crew(make_task(config["description"])).kickoff(inputs={"name": "team"}).raw
    input("Go on?")
    return greeting


def fails_until_mended():
    def check(_):
        if not Path(f"{TAG}.txt").exists():
            raise FileNotFoundError("not mended")

    ask('CALL send_email {"to": "first"}', agent=make_agent(tools=[send_email]))
    return [ask("SAY second", callback=check), sent]


class Line(BaseModel):
    text: str
    at: datetime.datetime = Field(default_factory=datetime.datetime.now)


class Basket:
    def __init__(self):
        self.lines = []


class State(BaseModel):
    lines: list[Line] = []
    rounds: int = 0
    left: str = ""
    right: str = ""


class Shop(Flow[State]):
    @start()
    def open(self):
        note("open")
        self.basket = Basket()
        self.alias = self.state.lines
        return "opened"

    @listen(open)
    def fill(self, previous):
        note("fill")
        self.state.lines.append(Line(text=ask(f"SAY {previous}\nfor {self.state.id}")))
        self.basket.lines.append(self.state.lines[0])

    @listen(fill)
    async def go_left(self):
        note("side")
        self.state.left = (await make_crew(make_task("SAY left")).kickoff_async()).raw

    @listen(fill)
    def go_right(self):
        note("side")
        self.state.right = "right"

    @router(and_(go_left, go_right))
    def connect(self):
        note("connect")
        self.format = lambda text: text.upper()
        self.state.rounds += 1
        return "ready"

    @listen("ready")
    def close(self):
        answer = input("Name?")
        is_shared = self.alias is self.state.lines and self.basket.lines[0] is self.alias[0]
        return [
            self.format(answer),
            self.state.lines[0].text,
            self.state.left,
            self.state.right,
            self.state.rounds,
            is_shared,
        ]


def shop():
    Shop().kickoff()


def review():
    from crewai.flow.human_feedback import human_feedback

    class Review(Flow):
        @start()
        @human_feedback(message="Publish it?", emit=["yes", "no"], llm="openai/fake")
        def draft(self):
            note("draft")
            return ask("SAY the draft")

        @listen("no")
        def stop(self, result):
            return f"stopped: {result.feedback}"

    return Review().kickoff()


class Race(Flow):
    @start()
    async def slow(self):
        while "fast" not in self.state:
            await asyncio.sleep(0.01)
        return (await make_crew(make_task("SAY slow")).kickoff_async()).raw

    @start()
    async def fast(self):
        self.state["fast"] = True
        return "fast"


def race():
    result = Race().kickoff()
    input("Go on?")
    return result


def keeps_in_tool():
    kept = []

    @tool
    def keep() -> str:
        """Keeps a function."""
        kept.append(lambda: None)
        return "kept"

    return keep.run()


def shares_list():
    results = []

    @tool
    def wait() -> str:
        """Runs while the other thread adds its result."""
        Path(f"{TAG}.txt").touch()
        while not results:
            time.sleep(0.01)
        return "waited"

    def add():
        answer = ask("SAY added")
        while not Path(f"{TAG}.txt").exists():
            time.sleep(0.01)
        results.append(max(answer for _ in range(300_000)))

    with ThreadPoolExecutor(2) as pool:
        pool.submit(add)
        pool.submit(wait.run)
    input("Go on?")
    return results


def closes_together():
    answers = []

    def keep(output):
        note(output.raw)
        answers.append(output.raw)

    def keep_and_outlast_other(output):
        keep(output)
        while len(answers) < 2:
            time.sleep(0.01)
        time.sleep(0.5)

    slow = make_task("SAY slow", async_execution=True, callback=keep_and_outlast_other)
    fast = make_task("SAY fast", make_agent("Courier"), async_execution=True, callback=keep)
    make_crew(slow, fast, make_task("SAY last")).kickoff()
    input("Go on?")
    return [answers, slow.output.raw, fast.output.raw, fast.output.output_format is slow.output.output_format]
