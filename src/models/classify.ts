import { isRecord } from '../plan/json.js';
import type { ModelFailure } from './types.js';

/** A reply that began well and then broke off or turned into an error. */
export class BrokenReply extends Error {
  override name = 'BrokenReply';

  constructor(cause: unknown) {
    super('', { cause });
  }
}

export interface Diagnosis {
  code: ModelFailure['code'];
  /** The provider's own words, which may hold a secret. */
  detail: string;
  status?: number;
  url?: string;
  retryAfterMs?: number;
  /** The same request without its response format might be accepted. */
  formatSuspect?: boolean;
}

const quotaWords =
  /insufficient[_ ](quota|balance|credits)|credit balance is too low|billing_(hard_limit|not_active|error)|specified (workspace )?API usage limits|"quotaId":\s*"[^"]*PerDay/i;
const contextWords =
  /context[_ ](length|window|size|limit)|prompt is too long|input is too long|input token count.*exceeds|maximum (model|prompt) length|max_model_len|reduce the length of the (messages|prompt)/i;
/** Sent with a 429 when one request alone is over the limit for a minute, so waiting cannot help. */
const oversizeWords = /request[_ ]too[_ ]large/i;
const authWords = /API_KEY_INVALID|API key (not valid|expired)|invalid_api_key|authentication_error/i;
const missingWords =
  /model_not_found|model not exist|not a valid model|invalid model|unknown model|model_decommissioned|model identifier is invalid|model\b.{0,100}\b(not found|does not exist)/i;
const rateWords = /rate[_ ]limit|RESOURCE_EXHAUSTED|too many requests/i;
/** Sent with a 400, though the fault is the server's or one bad sample's. */
const passingWords = /"(server_error|overloaded_error|tool_use_failed|output_parse_failed)"/;
/** Sent by llama.cpp with a 500, though the same request will always fail. */
const refusalWords =
  /schema conversion failed|failed to parse grammar|input is not supported|requires --jinja|Jinja Exception/i;
const networkWords =
  /fetch failed|terminated|socket|network|timed? ?out|other side closed|\b(ECONN[A-Z]+|ENOTFOUND|EAI_AGAIN|EPIPE|UND_ERR\w+)/i;
/** Anthropic's package turns a garbled first event into a 500 with its own error as the body. */
const wrappedParseError = /"name":"AI_(JSONParse|TypeValidation)Error"/;
const garbledNames = /^(BrokenReply|AI_(InvalidResponseData|JSONParse|EmptyResponseBody|NoContentGenerated)Error)$/;

/** Works out what a thrown value means. Errors are read by shape, since each provider package has its own classes. */
export function diagnose(error: unknown): Diagnosis {
  const chain = causes(error);
  const records = chain.filter(isRecord);
  const ours = records.find(({ name }) => name === 'EvercrewError');
  if (ours) return { code: ours.code === 'model_config' ? ours.code : 'model_rejected', detail: String(ours.message) };

  const http = records.find((link) => 'statusCode' in link || 'url' in link);
  const reported = typeof http?.statusCode === 'number' ? http.statusCode : undefined;
  // OpenAI's package reports an error inside a successful reply as a 400, but hands over the body already parsed.
  const status = isRecord(http?.responseBody) && reported === 400 ? 200 : reported;
  const invalid = records.find(({ name }) => name === 'AI_TypeValidationError');
  const raw = http?.responseBody ?? invalid?.value ?? chain.find((link) => !(link instanceof Error));
  const body = typeof raw === 'string' ? raw : raw == null ? '' : stringify(raw);
  const messages = [...new Set(chain.map((link) => (link instanceof Error ? link.message : '')).filter(Boolean))];
  const stated = statedError(body);
  // OpenAI's package trips over a successful reply that has no output.
  const hollow = messages.includes('response.output is not iterable');
  const refused = status !== undefined && status >= 400;
  // A garbled success holds the model's own text, which must be neither searched for error words nor recorded.
  const names = records.map(({ name }) => String(name));
  const unreadable = status !== undefined || names.some((name) => /^AI_(JSONParse|TypeValidation)Error$/.test(name));
  const garbled = (!refused && stated === undefined && unreadable) || wrappedParseError.test(body);
  const text = garbled ? '' : `${messages.join('\n')}\n${body}`;
  const detail = garbled
    ? 'The reply was cut off or is not what this API sends'
    : (stated ?? (body.replace(/<[^>]*>/g, ' ').trim() || messages.join(': ')));

  const passing = refused
    ? status >= 500 || [408, 409, 425, 498, 499].includes(status) || passingWords.test(body)
    : http !== undefined || hollow || names.some((name) => garbledNames.test(name)) || networkWords.test(text);

  let code: Diagnosis['code'];
  if (status === 402 || quotaWords.test(text)) code = 'model_quota';
  else if (status === 401 || status === 403 || authWords.test(text)) code = 'model_auth';
  else if (status === 413 || oversizeWords.test(text) || (status !== 429 && contextWords.test(text)))
    code = 'model_context_full';
  else if (status === 429 || rateWords.test(text)) code = 'model_rate_limited';
  else if (passing && !refusalWords.test(text)) code = 'model_unavailable';
  else if (status === 404 || missingWords.test(text)) code = 'model_not_found';
  else if (names.some((name) => /^AI_Load(APIKey|Setting)Error$/.test(name))) code = 'model_config';
  else code = 'model_rejected';

  // OpenRouter answers 404 when no endpoint supports a parameter.
  const unsupported = code === 'model_not_found' && /requested parameters/i.test(text);
  return {
    code,
    detail,
    status,
    url: typeof http?.url === 'string' ? http.url : undefined,
    retryAfterMs: retryAfter(http?.responseHeaders, body),
    formatSuspect:
      unsupported || (code === 'model_rejected' && (refused || names.includes('AI_UnsupportedFunctionalityError'))),
  };
}

function causes(error: unknown): unknown[] {
  const chain: unknown[] = [];
  for (let link = error; link != null && chain.length < 6; link = isRecord(link) ? link.cause : undefined) {
    chain.push(link);
  }
  return chain;
}

function stringify(value: unknown): string {
  try {
    return JSON.stringify(value) ?? '';
  } catch {
    return '';
  }
}

/** The message in a JSON error body, wherever this server puts it. */
function statedError(body: string): string | undefined {
  const find = (value: unknown): string | undefined => {
    if (typeof value === 'string') return value;
    if (Array.isArray(value)) return find(value[0]);
    return isRecord(value) ? find(value.error ?? value.message ?? value.detail ?? value.response) : undefined;
  };
  try {
    return find(JSON.parse(body));
  } catch {
    return undefined;
  }
}

function retryAfter(headers: unknown, body: string): number | undefined {
  const header = (name: string): string =>
    isRecord(headers) && typeof headers[name] === 'string' ? headers[name] : '';
  const amount = (text = ''): number => (/^\d+(\.\d+)?$/.test(text.trim()) ? Number(text) : Number.NaN);
  const wait = [
    amount(header('retry-after-ms')),
    amount(header('retry-after')) * 1000,
    /[a-z]/i.test(header('retry-after')) ? Math.max(0, Date.parse(header('retry-after')) - Date.now()) : Number.NaN,
    amount(/"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1]) * 1000,
  ].find(Number.isFinite);
  return wait === undefined ? undefined : Math.ceil(wait);
}
