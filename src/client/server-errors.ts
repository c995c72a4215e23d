// Classifies the errors of requests to the Temporal server, and turns them into EvercrewErrors that name a remedy.
import { isGrpcServiceError, NamespaceNotFoundError } from '@temporalio/client';
import { type ErrorCode, EvercrewError } from '../errors.js';

/** gRPC's CANCELLED, UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, INTERNAL and UNAVAILABLE. */
const OUTAGE_CODES = new Set([1, 2, 4, 8, 13, 14]);
const RESOURCE_EXHAUSTED = 8;

/** The SDK wraps a gRPC error in one or more errors of its own. */
export function findGrpcCause(error: unknown): { code: number; details: string } | undefined {
  if (isGrpcServiceError(error)) return error;
  return error instanceof Error ? findGrpcCause(error.cause) : undefined;
}

/** Whether the error is transient, so that the same request may succeed later. */
export function isServerOutage(error: unknown): boolean {
  return OUTAGE_CODES.has(findGrpcCause(error)?.code ?? 0);
}

export function createUnreachableError(address: string, cause: unknown): EvercrewError {
  const { code, details } = findGrpcCause(cause) ?? {};
  if (code === RESOURCE_EXHAUSTED) {
    const message = `The Temporal server at ${address} is over a limit (${details}). Try again later, or raise the namespace's limit.`;
    return new EvercrewError('server_busy', message, { cause });
  }
  return new EvercrewError(
    'server_unreachable',
    `Cannot reach the Temporal server at ${address}${details ? ` (${details})` : ''}. ` +
      'Start it, mend TEMPORAL_ADDRESS, or unset that to use the embedded server.',
    { cause },
  );
}

/** The SDK's typed errors, such as `WorkflowNotFoundError`, pass through unchanged for the callers that expect them. */
export function translateServerError(
  error: unknown,
  { address, namespace }: { address: string; namespace: string },
): unknown {
  if (error instanceof EvercrewError) return error;
  // The SDK wraps an error of the payload codec, such as a missing encryption key.
  if (error instanceof Error && error.cause instanceof EvercrewError) return error.cause;
  if (error instanceof NamespaceNotFoundError) {
    const message = `The server at ${address} has no namespace "${namespace}". Create it, or mend TEMPORAL_NAMESPACE.`;
    return new EvercrewError('unknown_namespace', message, { cause: error });
  }
  if (isServerOutage(error)) return createUnreachableError(address, error);
  const refusal = findGrpcCause(error);
  if (!refusal) return error;
  return new EvercrewError('server_refused', `The Temporal server refused: ${refusal.details}`, { cause: error });
}

export const hasErrorCode = (error: unknown, code: ErrorCode): error is EvercrewError =>
  error instanceof EvercrewError && error.code === code;
