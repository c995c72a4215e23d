"""Builds a crew from a case's data and runs it. The twin of ../evercrew-crew.ts."""

import os
from pathlib import Path

from crewai import Agent, Crew, Process, Task
from crewai.llms.providers.openai.completion import OpenAICompletion
from crewai.tasks.conditional_task import ConditionalTask
from crewai.tools import tool
from pydantic import BaseModel

TOOL_RESULTS = {"lookup": "FOUND", "search": "HIT", "verbatim": "Word for *word*."}


class Total(BaseModel):
    total: int


class TextOnlyModel(OpenAICompletion):
    def supports_function_calling(self):
        return False


def value_of(output):
    return output.pydantic.model_dump() if output.pydantic else output.raw


def given(**options):
    """Leaves out what a case does not set, so that CrewAI's defaults apply."""
    return {name: value for name, value in options.items() if value is not None}


class Builder:
    def __init__(self, name):
        self.name = name
        self.record = {"tools": [], "checked": []}

    def tool(self, name):
        @tool(name, result_as_answer=name == "verbatim")
        def run(query: str) -> str:
            """Finds things."""
            self.record["tools"].append(f"{name} {query}")
            return TOOL_RESULTS[name]

        return run

    def tools(self, data):
        return [self.tool(name) for name in data.get("tools", [])] or None

    def guardrail(self, word):
        def check(output):
            self.record["checked"].append(value_of(output))
            if word in output.raw:
                return False, f"refused {output.raw}"
            return True, output

        return check

    def agent(self, data):
        model = TextOnlyModel if data.get("textTools") else OpenAICompletion
        return Agent(
            role=data["role"],
            goal=data["goal"],
            backstory=data["backstory"],
            llm=model(model=f"crewai.{self.name}", base_url=os.environ["OPENAI_BASE_URL"]),
            **given(
                tools=self.tools(data),
                max_iter=data.get("maxIter"),
                allow_delegation=data.get("allowDelegation"),
                max_execution_time=data.get("maxExecutionSeconds"),
            ),
        )

    def task(self, data, agents):
        options = given(
            name=data["name"],
            description=data["description"],
            expected_output=data["expectedOutput"],
            agent=agents.get(data.get("agent")),
            tools=self.tools(data),
            async_execution=data.get("asyncExecution"),
            output_pydantic=Total if data.get("schema") else None,
            guardrails=[self.guardrail(word) for word in data.get("forbid", [])] or None,
            output_file=data.get("outputFile"),
        )
        if "onlyAfter" in data:
            return ConditionalTask(condition=lambda last: last.raw == data["onlyAfter"], **options)
        return Task(**options)

    def crew(self, data):
        agents = {member["name"]: self.agent(member) for member in data["agents"]}
        tasks = {item["name"]: self.task(item, agents) for item in data["tasks"]}
        stranger = Task(description="In no crew.", expected_output="Nothing.")
        for item in data["tasks"]:
            if "context" in item:
                names = item["context"]
                tasks[item["name"]].context = names and [tasks.get(name, stranger) for name in names]
        manager = self.agent(data["manager"]) if "manager" in data else None
        return Crew(
            agents=list(agents.values()),
            tasks=list(tasks.values()),
            process=Process.hierarchical if manager else Process.sequential,
            manager_agent=manager,
        )


def run_crew(name, data):
    builder = Builder(name)
    stage = "refused"
    try:
        crew = builder.crew(data)
        stage = "error"
        result = crew.kickoff(inputs=data["inputs"])
        if replay := data.get("replay"):
            start = next(task for task in crew.tasks if task.name == replay["from"])
            result = builder.crew({**data, "tasks": replay["tasks"]}).replay(str(start.id))
    except Exception as error:
        return {stage: f"{type(error).__name__}: {error}", **builder.record}
    return {
        "output": value_of(result),
        "outputs": [output.raw for output in result.tasks_output],
        "files": {os.path.relpath(file): file.read_text() for file in Path("..").rglob("*.txt")},
        **builder.record,
    }
