/** The codes of the failures of agents, tasks, memory and knowledge. */
export const AGENT_CODES = {
  bad_embedding: {
    cause: 'An embedder did not return one list of numbers for each text, all of the same length.',
    remedy: 'Correct the embedder, or check that its model is an embedding model.',
  },
  bad_json: {
    cause:
      'A JSON file that is given as knowledge cannot be parsed. The task itself fails with `knowledge_unreadable`, and the same message.',
    remedy: 'Correct the syntax at the place that the message names.',
  },
  bad_output: {
    cause:
      "The agent's answer did not fit the output schema although the agent was corrected, or the result of a `resultAsAnswer` tool did not fit it. It also means that the model which extracts facts for memory returned no list.",
    remedy: 'Simplify the schema, describe its fields, or use a more capable model.',
  },
  bad_output_file: {
    cause:
      "With its inputs filled in, a task's `outputFile` is not a safe place to write. For example, it leaves the output folder or could replace a source file.",
    remedy: 'Use a relative path that stays inside the output folder, and check the inputs that it contains.',
  },
  bad_pdf: {
    cause:
      'A PDF that is given as knowledge cannot be opened, or holds no text. The task itself fails with `knowledge_unreadable`, and the same message.',
    remedy: 'Save a new copy without a password. If it is a scan, run text recognition on it first.',
  },
  cut_off: {
    cause: "The model's replies were cut off at the length limit, although the agent was asked for a shorter one.",
    remedy: 'Raise `settings.maxTokens`, or ask for a shorter answer.',
  },
  empty_reply: {
    cause: "The model's replies were empty, although the agent was corrected.",
    remedy: "Check the prompt and the model's settings, or use another model.",
  },
  execution_time: {
    cause: 'An agent worked for longer than its `maxExecutionTime`. Time spent waiting for an approval counts.',
    remedy: 'Raise `maxExecutionTime`, or give the agent less to do.',
  },
  filtered: {
    cause: "The provider's content filter stopped the model's replies.",
    remedy: 'Change the prompt or the input, or use another model.',
  },
  guardrail_failed: {
    cause: "A task's guardrails refused the agent's answers until no retry was left. The message has the last reason.",
    remedy:
      "State the requirement in the task's description, give the guardrail a more helpful reason, or allow more retries.",
  },
  handoff_blocked: {
    cause: 'A gate flagged text that was about to be passed to an agent, and its policy or a person blocked it.',
    remedy:
      "Inspect the flagged text and its source. If it was harmless, change the gate's policy or its `detect` function.",
  },
  knowledge_unreadable: {
    cause: 'A knowledge source is missing, cannot be read or parsed, or is too large to index.',
    remedy:
      'Make the named file readable on every worker. For a very large source, give the agent a search tool instead.',
  },
  no_answer: {
    cause:
      'The model kept calling tools when it had to answer, or wrote replies that were neither a clear call nor an answer.',
    remedy: 'Raise `maxIter` if the agent needs more turns, or use a model that is better at calling tools.',
  },
  no_delegation: {
    cause: 'A manager with `requireDelegation` got no work from any coworker.',
    remedy:
      "Describe the coworkers' roles more clearly, use a more capable model for the manager, or turn `requireDelegation` off.",
  },
  stopped: {
    cause: "An agent's turn was stopped before it had produced the structured output that its step needs.",
    remedy: 'Handle this code with `onError` if people may stop the turn.',
  },
};
