"""The options of agents, tasks and crews that do not carry over, and what happens instead."""

from __future__ import annotations

_OWN_PROMPTS = "Evercrew words its own prompts"
_OWN_MEMORY = "Evercrew's own memory and knowledge are used, which recall by words"

CONSEQUENCES = {
    "Agent": {
        "allow_code_execution": "the agent gets no code interpreter; give it a tool that runs code in a sandbox",
        "reasoning": "the agent makes no plan first; set planning on the crew",
        "planning": "the agent makes no plan first; set planning on the crew",
        "planning_config": "the agent makes no plan first; set planning on the crew",
        "mcps": "the agent lacks these tools; pass the tools of an MCPServerAdapter instead",
        "apps": "the agent lacks these tools",
        "skills": "the agent lacks these instructions",
        "a2a": "the agent cannot delegate to remote agents",
        "multimodal": "the agent gets no tool for images; give its task input_files",
        "function_calling_llm": "the agent's own model calls its tools",
        "system_template": _OWN_PROMPTS,
        "prompt_template": _OWN_PROMPTS,
        "response_template": _OWN_PROMPTS,
        "embedder": _OWN_MEMORY,
        "knowledge_config": _OWN_MEMORY,
    },
    "Task": {
        "converter_cls": "the model is asked to correct an answer that does not fit",
        "tool_failure_policy": "the agent is told of a tool's error",
    },
    "Crew": {
        "prompt_file": _OWN_PROMPTS,
        "output_log_file": "no log file is written; use evercrew transcript",
        "skills": "the agents lack these instructions",
        "function_calling_llm": "each agent's own model calls its tools",
        "stream": "the stream has no chunks; use evercrew run --stream",
        "embedder": _OWN_MEMORY,
        "long_term_memory": _OWN_MEMORY,
        "short_term_memory": _OWN_MEMORY,
        "entity_memory": _OWN_MEMORY,
        "external_memory": _OWN_MEMORY,
    },
}


def explain(kind: str, option: str) -> str:
    return f"{option} does not carry over: {CONSEQUENCES[kind][option]}."


def list_unsupported(kind: str, definition: object) -> list[str]:
    options = [option for option in CONSEQUENCES[kind] if getattr(definition, option, None)]
    # CrewAI derives `planning_config` from the two options before it.
    return [
        explain(kind, name)
        for name in options
        if name != "planning_config" or not {"reasoning", "planning"} & {*options}
    ]
