/** The codes of the failures of Python projects. */
export const PYTHON_CODES = {
  python_crashed: {
    cause: 'The Python process ended unexpectedly three times in a row while it ran the program.',
    remedy:
      "Read the process's output in the message, and look for code that exits the process or exhausts its memory.",
  },
  python_diverged: {
    cause: 'The Python program was replayed and did not repeat its earlier calls. No new call was made.',
    remedy:
      'Read the time, random values and outside data in a tool or a flow method. If a deploy changed the program, roll it back.',
  },
  python_not_found: {
    cause: 'No Python interpreter was found for the project, and `uv` could not make an environment for it.',
    remedy: "Create a `.venv` in the project's folder, install `uv`, or give `--python` the path of an interpreter.",
  },
  python_unavailable: {
    cause:
      'The Python interpreter could not start the project or did not connect to its worker, for example because CrewAI is missing or has an unsupported version.',
    remedy: "Read the output in the message, and give `--python` an interpreter that has the project's packages.",
  },
  python_unsupported: {
    cause:
      'The Python program uses something that Evercrew cannot run durably, such as a tool that waits for input or an agent with its own `execute_task`.',
    remedy: 'Change the part of the program that the message names.',
  },
};
