/** The codes of the failures of tools, approvals and effects. */
export const TOOL_CODES = {
  address_refused: {
    cause:
      'A tool was asked to fetch an address that its rules forbid, such as a loopback or private one. No request was sent.',
    remedy: "Use a public address. If you trust this one, allow it in the tool's options.",
  },
  bad_approval: {
    cause:
      "A function in a tool's `approval` that chooses the roles or the number of signers returned an invalid value.",
    remedy: 'Return what the message asks for.',
  },
  bad_arguments: {
    cause:
      "The arguments of a tool call do not fit the tool's schema or cannot be used, or the schema gives different values each time that it parses them.",
    remedy: "Correct the arguments. Keep random values and the time out of the schema's defaults and transforms.",
  },
  bad_reply: {
    cause: 'The search provider answered with something other than search results.',
    remedy: "Check that the tool's `endpoint` belongs to the chosen provider.",
  },
  bad_root: {
    cause: 'The `root` function of a file tool returned no folder for this run.',
    remedy: 'Return the path of a folder for every run that may use the tool.',
  },
  expired: {
    cause:
      'Nobody approved a call, reviewed a draft, gave feedback or sent a message in time, or an approval had become too old by the time of the call.',
    remedy: 'Allow more time, or route the step with `onExpired`. A catch-all `onError` does not take this code.',
  },
  file_forbidden: {
    cause: 'The operating system denied a file tool access to a path.',
    remedy: "Give the worker's user permission for the tool's folder.",
  },
  given_up: {
    cause: 'A call was cut off with an unknown outcome, and a person marked it as failed.',
    remedy:
      'Check in the outside system whether the effect happened. A fork, or another run with the same business key, asks again before it makes the call.',
  },
  http_NNN: {
    cause:
      'A service that a built-in tool called answered with the error status NNN, as in `http_404`. The statuses 408, 409, 425, 429 and 5xx count as temporary.',
    remedy: "Read the service's answer in the message, and check the address, the arguments and the credentials.",
  },
  key_conflict: {
    cause: 'The tool has already been called with this business key and other arguments. It was not called again.',
    remedy:
      'Use the same arguments to get the first result. If this is a different effect, make the `key` function tell the two apart.',
  },
  mcp_error: {
    cause: 'An MCP server refused a call or reported that it failed, asked for more input, or no longer has the tool.',
    remedy: "Read the server's answer in the message, and check the arguments and the server's list of tools.",
  },
  mcp_not_connected: {
    cause: "Your code called the `run` function of an MCP server's tool directly.",
    remedy: 'Give the tool to an agent, or call it from an `.action` step.',
  },
  mcp_unauthorized: {
    cause: 'An MCP server rejected the credentials or wants a login. The call was not made.',
    remedy: "Check the server's `auth` option, and the values that it reads on the worker.",
  },
  mcp_unsupported: {
    cause:
      'The server is not an MCP server, speaks no known revision of the protocol, or speaks only the older HTTP+SSE transport.',
    remedy: "Set `url` to the server's streamable HTTP endpoint, which often ends in `/mcp`, or upgrade the server.",
  },
  missing_key: {
    cause: 'The web search tool has no API key for its provider.',
    remedy: 'Set the variable that the message names on the worker, or give the tool an `apiKey`.',
  },
  missing_setting: {
    cause:
      'A header, variable or credential in the options of a tool or an MCP server has no usable value on this worker.',
    remedy: 'Set the value that the message names where the worker runs.',
  },
  not_a_file: {
    cause: 'A file tool was given a path that is not an ordinary file, such as a folder.',
    remedy: 'Give the path of a file.',
  },
  not_a_folder: {
    cause: 'A path that was given to a file tool treats a file as a folder.',
    remedy: 'Correct the path.',
  },
  not_run: {
    cause:
      'An agent asked for a tool call that was refused before it reached a worker. This code appears only in `tool.failed` events.',
    remedy: 'No action is needed, because the agent is told why and goes on.',
  },
  not_text: {
    cause: 'A fetched page is not text, as with an image or a PDF, or it has an unknown content encoding.',
    remedy: 'Fetch an HTML or text version, or write a tool for that type of file.',
  },
  outcome_unknown: {
    cause:
      'A call that must not be repeated was cut off or got no clear answer, so its effect may or may not have happened.',
    remedy:
      "Check in the outside system, and answer the run's request with `done`, `retry` or `fail`. Give the tool a `reconcile` function to settle such calls automatically.",
  },
  path_refused: {
    cause: 'A file tool was given a path outside its folder.',
    remedy: "Use a path inside the tool's `root`.",
  },
  rejected: {
    cause: 'A person rejected a tool call, so it was not made.',
    remedy: 'Route the step with `onRejected`. A catch-all `onError` does not take this code.',
  },
  too_many_redirects: {
    cause: 'A page redirected more often than the tool follows.',
    remedy: "Fetch the page's final address, or check it for a redirect loop.",
  },
  undo_incomplete: {
    cause: 'An undo ended, and some effects that have an `undo` function still stand.',
    remedy:
      "Find those effects in the undo's report. Remove the cause and undo the run again, or reverse them by hand.",
  },
  undone: {
    cause: 'The call was made earlier and has since been undone, so it is not made again.',
    remedy: 'Start a new run, or fork this one from the step that makes the call.',
  },
  unreachable: {
    cause: 'A tool could not reach a web page, a service or an MCP server, or got no answer from it.',
    remedy: "Check the address, the worker's network and proxy settings, and that the service is up.",
  },
};
