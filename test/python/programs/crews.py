import asyncio
import os

from common import TAG, ask, make_agent, make_crew, make_task, note, pay, send_email, sent
from crewai import LLM, Crew, Process
from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
from crewai.llms.base_llm import BaseLLM
from crewai.tasks.conditional_task import ConditionalTask
from crewai.tools import tool
from pydantic import BaseModel, field_validator


class Order(BaseModel):
    quantity: int

    @field_validator("quantity")
    @classmethod
    def require_even(cls, quantity):
        if quantity % 2:
            raise ValueError("it must be even")
        return quantity


def whole():
    def shout(output):
        return (True, output.raw.upper()) if output.raw != "rude" else (False, "Be polite.")

    order = make_task(
        'SAY {"quantity": 3}\nSAY {"quantity": 4}',
        output_pydantic=Order,
        output_file=f"{TAG}/order.json",
        callback=lambda output: note(f"ordered {output.pydantic.quantity}"),
    )
    skipped = make_task("SAY never", kind=ConditionalTask, condition=lambda output: output.pydantic.quantity > 10)
    mail = make_task('CALL send_email {"to": "{who}"}', make_agent(tools=[send_email]))
    reply = make_task("SAY rude\nSAY thank you, {who}", guardrail=shout)
    crew = make_crew(
        order,
        skipped,
        mail,
        reply,
        before_kickoff_callbacks=[lambda inputs: {"who": inputs["who"] + "@example.com"}],
        after_kickoff_callbacks=[lambda result: note("after") or result],
    )
    result = crew.kickoff(inputs={"who": "sales"})
    print("printed", "\x1b[31m")
    return {
        "raws": [output.raw for output in result.tasks_output],
        "order": order.output.pydantic.quantity,
        "sent": sent,
        "calls": result.token_usage.successful_requests,
    }


def braces():
    make_crew(make_task("SAY {topic}")).kickoff(inputs={"topic": "a {literal} brace"})


def hierarchy():
    task = make_task('CALL delegate_work_to_coworker {"coworker": "Clerk", "task": "\\u0053AY delegated"}')
    crew = Crew(agents=[task.agent], tasks=[task], process=Process.hierarchical, manager_agent=make_agent("Boss"))
    return crew.kickoff().raw


def alone():
    llm = LLM(model="openai/other", temperature=0.25, api_key="key-of-the-program")
    system = {"role": "system", "content": TAG}
    parsed = make_agent().kickoff('SAY {"quantity": 2}', response_format=Order).pydantic
    return [
        llm.call([system, {"role": "user", "content": "SAY bare"}]),
        parsed.quantity,
        make_task("SAY task").execute_sync().raw,
    ]


def parallel():
    async def gather():
        crews = [make_crew(make_task(f"SAY {number}")) for number in range(3)]
        return [result.raw for result in await asyncio.gather(*(crew.kickoff_async() for crew in crews))]

    rows = make_crew(make_task("SAY {row}")).kickoff_for_each([{"row": "a"}, {"row": "a"}])
    return asyncio.run(gather()) + [result.raw for result in rows]


def nested():
    found = []

    def plan(output):
        note("callback")
        found.extend(ask(f"SAY {part} done") for part in output.raw.split())

    ask("SAY one two", callback=plan)
    return [*found, ask("SAY last")]


def changes_tasks(how):
    def change(output):
        second.description = f"SAY reworded after {output.raw}"
        getattr(crew.tasks, how)(*([1] if how == "insert" else []), make_task("SAY added"))

    second = make_task("SAY original")
    crew = make_crew(make_task("SAY first", callback=change), second)
    return [output.raw for output in crew.kickoff().tasks_output]


def knows():
    source = StringKnowledgeSource(content="The warehouse opens at nine.")
    task = make_task("When does the warehouse open?", make_agent(allow_code_execution=True, memory=True))
    return make_crew(task, knowledge_sources=[source], memory=True).kickoff().raw


def own_model():
    class Parrot(BaseLLM):
        def call(self, messages, *args, **kwargs):
            return "Final Answer: " + ("parrot" if "Task: Speak" in messages[-1]["content"] else "wrong prompt")

    return ask("Speak", agent=make_agent(llm=Parrot(model="parrot")))


def in_tool():
    @tool
    def consult(topic: str) -> str:
        """Asks a model, and tries to pay."""
        answer = LLM(model=os.environ["MODEL"]).call(
            [{"role": "system", "content": TAG}, {"role": "user", "content": topic}]
        )
        try:
            pay.run(amount=1)
        except RuntimeError as error:
            return f"{answer}; {error}"
        return answer

    return ask('CALL consult {"topic": "\\u0053AY inner"}', agent=make_agent(tools=[consult]))


def catches():
    def fail(_):
        raise LookupError("no such customer")

    try:
        ask("SAY first", callback=fail)
    except LookupError as error:
        note(error)
    ask("SAY second", callback=fail)


def hooks():
    from crewai.hooks import before_llm_call, before_tool_call

    before_tool_call(lambda context: context.tool_input["to"] != "blocked")
    note(ask('CALL send_email {"to": "blocked"}', agent=make_agent(tools=[send_email])))
    before_llm_call(lambda context: None)
    ask("SAY never")
