import sys

from crewai import Agent, Crew, Task
from crewai.tools import tool

TAG = sys.argv[2]
sent = []


def note(text):
    with open(f"{TAG}.notes", "a") as notes:
        print(text, file=notes)


@tool("Send Email")
def send_email(to: str) -> str:
    """Sends an email."""
    note(f"email {to}")
    sent.append(to)
    return f"sent to {to}"


@tool
def pay(amount: int) -> dict:
    """Pays."""
    note(f"pay {amount!r}")
    return {"paid": amount}


@tool("Read Page")
def read_page(url: str) -> str:
    """Reads a page."""
    return "text from outside"


def make_agent(role="Clerk", **options):
    return Agent(role=role, goal="Help.", backstory=TAG, **options)


def make_task(description, agent=None, kind=Task, **options):
    return kind(description=description, expected_output="An answer.", agent=agent or make_agent(), **options)


def make_crew(*tasks, **options):
    return Crew(agents=[task.agent for task in tasks], tasks=list(tasks), **options)


def ask(description, **options):
    return make_crew(make_task(description, **options)).kickoff().raw
