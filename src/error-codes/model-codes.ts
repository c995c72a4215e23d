/** The codes of failed model calls. */
export const MODEL_CODES = {
  model_auth: {
    cause: 'The provider refused the API key, or the key may not use this model.',
    remedy: 'Check the key variable that the message names, on the worker.',
  },
  model_config: {
    cause:
      'The model is not set up: none is named, its prefix is unknown, its base URL is malformed, or a key, region or package is missing.',
    remedy: 'Set the variable or install the package that the message names, where the worker runs.',
  },
  model_context_full: {
    cause:
      "The request is larger than the model's context window, or by itself exceeds the account's tokens a minute, and it was not or could not be shrunk.",
    remedy: "Shorten the input or the tools' results, or use a model with a larger context window.",
  },
  model_not_found: {
    cause: "The provider does not know the model's name.",
    remedy: 'Check the name and its provider prefix. If they are right, check the base URL.',
  },
  model_quota: {
    cause: "The provider's account has no quota or credit left.",
    remedy: "Check the account's billing and limits, or use another model.",
  },
  model_rate_limited: {
    cause: 'The provider refused the request because of a rate limit. Such a call is retried before it fails.',
    remedy: "Lower `maxRpm`, raise the account's limit, or give the agent a `fallbackLlm`.",
  },
  model_rejected: {
    cause:
      'The provider refused the request for another reason, such as a setting, tool or file that the model does not take. In a test, it also means that a scripted model ran out of replies or gave an invalid one.',
    remedy: "Read the provider's reason in the message, and check the agent's settings, tools and files.",
  },
  model_unavailable: {
    cause:
      'The provider could not be reached, timed out, had a server error or sent a broken reply. Such a call is retried before it fails.',
    remedy: 'Check the base URL and that the server is up, or give the agent a `fallbackLlm`.',
  },
  price_unknown: {
    cause:
      "A cost budget or a tenant's cost limit applies, and the model's price is not known. The model was not called.",
    remedy: 'Add the model to `project({ prices })`.',
  },
};
