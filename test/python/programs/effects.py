import asyncio
import os
import signal
import sys
import urllib.request

import httpx
import requests
from common import ask, make_agent, note, pay, read_page, send_email
from crewai.tools import BaseTool, tool


def approves():
    return ask('CALL pay {"amount": "5"}', agent=make_agent(tools=[pay]))


def direct():
    paid = pay.run(7)
    input("Go on?")
    return [paid["paid"], send_email.run(to="ops")]


class RefundTool(BaseTool):
    name: str = "退款"
    description: str = "Refunds."

    def _run(self, order: str) -> str:
        note(f"refund {order}")
        return "refunded"


class CountTool(BaseTool):
    name: str = "计数"
    description: str = "Counts."

    async def _run(self, text: str) -> int:
        note("count")
        return len(text)


def private():
    return [asyncio.run(CountTool()._run("tea")), RefundTool()._run("tea")]


def tainted():
    text = ask('CALL read_page {"url": "x"}', agent=make_agent(tools=[read_page]))
    return ask(f'{text}\nCALL send_email {{"to": "ops"}}', agent=make_agent(tools=[send_email]))


def posts(library, url):
    @tool
    def post() -> str:
        """Posts."""
        if library == "urllib":
            return urllib.request.urlopen(url, b"", timeout=1).read().decode()
        response = {"requests": requests, "httpx": httpx}[library].post(url, timeout=1)
        response.raise_for_status()
        return response.json()["id"]

    return ask("CALL post {}", agent=make_agent(tools=[post]))


def dies(how):
    @tool
    def risky() -> str:
        """Ends its process."""
        note("risky")
        return sys.exit("gave up") if how == "exit" else os.kill(os.getpid(), signal.SIGKILL)

    return ask("CALL risky {}", agent=make_agent(tools=[risky]))
