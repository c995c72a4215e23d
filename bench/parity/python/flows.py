"""The twins of ../cases/flows.ts. The case `or-once` is the class `OrOnce`."""

import asyncio
import time
from contextlib import suppress

from crewai.flow import Flow, and_, human_feedback, listen, or_, persist, router, start

PATIENCE_SECONDS = 20

fired = []


def note(entry):
    fired.append(entry)
    return entry


async def until(entry, times=1):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while fired.count(entry) < times:
        if time.monotonic() > deadline:
            raise TimeoutError(f'Waited in vain for "{entry}".')
        await asyncio.sleep(0.01)


async def meet(place):
    await until(note(place), 2)


class ConcurrentSteps(Flow):
    @start()
    async def a(self):
        await meet("starts")

    @start()
    async def b(self):
        await meet("starts")

    @listen("a")
    async def c(self):
        await meet("listeners")

    @listen("a")
    async def d(self):
        await meet("listeners")


class OrOnce(Flow):
    @start()
    def a(self):
        return note("a")

    @start()
    async def b(self):
        await until("got a")
        return note("b")

    @listen(or_("a", "b"))
    def either(self, payload):
        note(f"got {payload}")


class OrInLoop(Flow):
    @start("again")
    def a(self):
        note("a")

    @router("a")
    def route(self):
        return "right" if fired.count("a") == 2 else "left"

    @listen("left")
    def b(self):
        return "b"

    @listen("right")
    def c(self):
        return "c"

    @listen(or_("b", "c"))
    def either(self, payload):
        note(f"got {payload}")

    @router("either")
    def check(self):
        return "again" if fired.count("a") < 3 else "done"

    @listen("done")
    def last(self):
        note("last")


class OrBothInLoop(Flow):
    @start("again")
    def a(self):
        note("a")

    @listen("a")
    async def b(self):
        note("b")

    @listen(or_("a", "b"))
    async def either(self):
        note("either")

    @router(and_("b", "either"))
    def check(self):
        return "again" if fired.count("a") < 2 else "done"

    @listen("done")
    def last(self):
        note("last")


class OrSlowerBranch(Flow):
    @start()
    def a(self):
        pass

    @listen("a")
    def fast(self):
        note("fast")

    @listen("a")
    async def slow(self):
        await until("either")
        await asyncio.sleep(0.5)
        raise RuntimeError(note("slow broke"))

    @listen(or_("fast", "slow"))
    def either(self):
        note("either")


class RouterOnOr(Flow):
    @start()
    def a(self):
        note("a")

    @start()
    async def b(self):
        await until("went")
        note("b")

    @router(or_("a", "b"))
    def route(self):
        return note("go")

    @listen("go")
    def went(self):
        note("went")


class AndPayload(Flow):
    @start()
    def a(self):
        return note("a")

    @listen("a")
    def b(self):
        return note("b")

    @listen(and_("a", "b"))
    def both(self, payload):
        return payload


class NestedTriggers(Flow):
    @start()
    def a(self):
        note("a")

    @start()
    async def b(self):
        await until("a")
        note("b")

    @start()
    async def c(self):
        await until("a and b, or c")
        note("c")

    @listen(or_(and_("a", "b"), "c"))
    def first(self):
        note("a and b, or c")

    @listen(and_(or_("a", "b"), "c"))
    def second(self):
        note("a or b, and c")


class RouterChains(Flow):
    @start()
    def a(self):
        pass

    @router("a")
    def one(self):
        return "left"

    @router("a")
    def two(self):
        return "right"

    @router("left")
    def three(self):
        return "far_left"

    @router("right")
    def four(self):
        return "far_right"

    @listen("far_left")
    def five(self):
        note("left chain")

    @listen("far_right")
    def six(self):
        note("right chain")


class StartOnLabel(Flow):
    @start()
    def a(self):
        note("a")

    @router("a")
    def route(self):
        return note("go")

    @start("go")
    def b(self):
        note("b")


class OnlyStartOnLabel(Flow):
    @start("again")
    def a(self):
        note("a")

    @router("a")
    def check(self):
        return "again" if fired.count("a") < 2 else "done"

    @listen("done")
    def last(self):
        note("last")


class LabelIsStepName(Flow):
    @start()
    def a(self):
        pass

    @router("a")
    def route(self):
        return "b"

    @listen("a")
    def b(self):
        pass

    @listen("b")
    def c(self):
        note("c")


class LabelOutsideEmit(Flow):
    @start()
    def a(self):
        note("a")

    @router("a", emit=["go"])
    def route(self):
        return "astray"

    @listen("go")
    def b(self):
        note("b")


class RouterReturnsNothing(Flow):
    @start()
    def a(self):
        note("a")

    @router("a", emit=["go"])
    def route(self):
        return None

    @listen("go")
    def b(self):
        note("b")


class LabelUnheard(Flow):
    @start()
    def a(self):
        note("a")

    @router("a", emit=["unheard"])
    def route(self):
        return "unheard"


class StepUnreachable(Flow):
    @start()
    def a(self):
        note("a")

    @listen("never")
    def b(self):
        note("b")


class EndlessLoop(Flow):
    @start("again")
    def a(self):
        note("a")

    @router("a")
    def check(self):
        return "again"


class AndHalfMet(Flow):
    @start()
    def a(self):
        note("a")

    @router("a")
    def route(self):
        return "left"

    @listen("left")
    def b(self):
        note("b")

    @listen("right")
    def missing(self):
        note("missing")

    @listen(and_("a", "missing"))
    def both(self):
        note("both")


class ConcurrentWrites(Flow):
    @start()
    async def a(self):
        self.state["winner"] = note("a")

    @start()
    async def b(self):
        await until("a")
        self.state["winner"] = note("b")

    @listen(and_("a", "b"))
    def both(self):
        return self.state["winner"]


class FlowOutput(Flow):
    @start()
    async def slow(self):
        await until("b")
        return await asyncio.sleep(2, "slow")

    @start()
    def a(self):
        return note("a")

    @listen("a")
    def b(self):
        return note("b")


@persist()
class Resume(Flow):
    @start()
    def a(self):
        note("a")

    @listen("a")
    def b(self):
        if fired.count(note("b")) == 1:
            raise RuntimeError("The first try breaks.")

    def drive(self):
        with suppress(RuntimeError):
            self.kickoff()
        return Resume().kickoff(inputs={"id": self.state["id"]})


@persist()
class ResumeUnknownId(Flow):
    @start()
    def a(self):
        note("a")

    def drive(self):
        return self.kickoff(inputs={"id": "no-such-run"})


class Person:
    def __init__(self, first_reply):
        self.replies = iter([first_reply, "rejected"])

    def request_feedback(self, context, flow):
        note("asked")
        return next(self.replies)


def feedback_flow(first_reply):
    class Feedback(Flow):
        @start()
        @human_feedback("Good?", emit=["approved", "rejected"], llm="gpt-4o-mini", provider=Person(first_reply))
        def review(self):
            return "A draft."

        @listen("approved")
        def yes(self):
            note("approved")

        @listen("rejected")
        def no(self):
            note("rejected")

    return Feedback


FeedbackBlank = feedback_flow("")
FeedbackUnclear = feedback_flow("What is this?")


def run_flow(name):
    fired.clear()
    flow = globals()[name.title().replace("-", "")]()
    try:
        outcome = {"output": getattr(flow, "drive", flow.kickoff)()}
    except Exception as error:
        outcome = {"error": f"{type(error).__name__}: {error}"}
    return {**outcome, "fired": list(fired)}
