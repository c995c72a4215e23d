/** The codes of refusals and failures that only the HTTP API and webhooks have. */
export const HTTP_CODES = {
  bad_host: {
    cause: "The request's host name is not one under which the API is served.",
    remedy: "Add the name to the project's `http.hosts`.",
  },
  bad_identity: {
    cause:
      "The project's `http.authenticate` returned something that is not a valid identity. The caller gets `internal`, and this code is in the server's log.",
    remedy: 'Return an `Identity`, or `undefined` to refuse the caller.',
  },
  bad_media_type: {
    cause: "The request's body was not sent as JSON.",
    remedy: 'Send the header `Content-Type: application/json`.',
  },
  bad_method: {
    cause: 'The route does not take this HTTP method.',
    remedy: 'Use the method that the message names.',
  },
  bad_origin: {
    cause: 'A web page called the API from an origin that is not allowed.',
    remedy: "Add the origin to the project's `http.origins`.",
  },
  bad_request: {
    cause: "The request's body, query or path is not valid for the route.",
    remedy: 'Correct the field that the message names. `/openapi.json` has the schema of every route.',
  },
  forbidden: {
    cause:
      'The caller lacks a role that the route or the approval needs, or chose a tenant without being an admin who has none.',
    remedy: 'Use credentials that have the role which the message names.',
  },
  history_is_fixed: {
    cause: 'A chat client tried to edit or regenerate a turn, which may already have had effects.',
    remedy: 'Send a new message instead.',
  },
  jwks_unavailable: {
    cause: 'The server could not fetch the public keys with which it verifies JSON Web Tokens.',
    remedy: "Try again. If the error lasts, check the key set's URL in `jwt()` and the server's network.",
  },
  no_chat: {
    cause: 'The name belongs to something that cannot hold a chat.',
    remedy:
      'Chat with an agent, or with a flow that has an `.agent` step with a `thread`, and a `.receive` step that is its only one or is named `message`.',
  },
  rate_limited: {
    cause: 'The caller has made more requests in a minute than the server allows.',
    remedy: "Wait for the time in the `Retry-After` header, or raise the limit in the project's `http.limits`.",
  },
  request_open: {
    cause: 'A new chat message came while the last turn waits for a decision.',
    remedy: 'Answer the open request, or stop the turn.',
  },
  shutting_down: {
    cause: 'The HTTP server is shutting down or reloading the project.',
    remedy: 'Connect again. Nothing is lost, and a stream resumes from its `Last-Event-ID`.',
  },
  too_deep: {
    cause: "The request's JSON body is nested more deeply than the server allows.",
    remedy: 'Flatten the data.',
  },
  too_many_streams: {
    cause: 'The caller or the whole server has as many streams and waiting requests open as it may.',
    remedy: "Close streams that you no longer read, or raise the limit in the project's `http.limits`.",
  },
  unauthenticated: {
    cause: 'The request has no valid credentials.',
    remedy: 'Send a valid key or token in the header `Authorization: Bearer ...`.',
  },
  unknown_chat: {
    cause: 'There is no chat with that id, or it has not taken a message yet.',
    remedy: 'Send a message, which starts the chat.',
  },
  unknown_plan: {
    cause: 'The run has no plan yet, because no worker has begun it.',
    remedy: 'Check that a worker is running, and ask again.',
  },
  unknown_request: {
    cause:
      'The run has no such open request for this caller. It may have been decided, have expired or be meant for another role.',
    remedy: 'List the open requests again, and use the id of one of them.',
  },
  unknown_route: {
    cause: 'The API has no route at this path.',
    remedy: "Check the path and the handler's `basePath`. `/openapi.json` lists the routes.",
  },
  unknown_span: {
    cause: 'The store holds no content for that span.',
    remedy: "Use the `span` of one of this run's events.",
  },
  webhook_not_allowed: {
    cause:
      "The project's `webhooks` do not allow this URL, or the entry that allows it lists none of the events that it would get.",
    remedy: 'Add an `allow` entry that covers the URL and lists those events.',
  },
  webhook_refused: {
    cause: 'The receiver of a webhook answered with a status that is not a success.',
    remedy: "Check the receiver's log, its URL and its secret.",
  },
};
