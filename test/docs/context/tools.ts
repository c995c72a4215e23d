export const payments = {
  refund: async (refund: { order: string }, _options: { idempotencyKey: string; signal: AbortSignal }) => refund.order,
};
