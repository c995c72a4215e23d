// The receipt keys that runs share. Their spelling is part of the stored format.

/**
 * Each call that follows an undo has a new `generation`, and so a new idempotency key. With the old one, the service
 * would answer with the effect that was reversed.
 */
export function formatBusinessKey(
  tenant: string | undefined,
  tool: string,
  resource: string,
  generation: number,
): string {
  return JSON.stringify(['business', tenant ?? null, tool, resource, ...(generation > 1 ? [generation] : [])]);
}

/** The key of the undo of the effect with this idempotency key. */
export function formatUndoKey(idempotencyKey: string): string {
  return `undo/${idempotencyKey}`;
}
