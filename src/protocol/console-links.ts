// The console's pages that others link to. Links outlive releases in people's mail, so their form is fixed.

export function formatRunPath(runId: string): string {
  return `#/runs/${encodeURIComponent(runId)}`;
}

export function formatRequestPath(runId: string, request: string): string {
  return `${formatRunPath(runId)}/requests/${encodeURIComponent(request)}`;
}

/** Returns nothing if the console's address is not known. */
export function formatRequestUrl(consoleUrl: string | undefined, runId: string, request: string): string | undefined {
  return consoleUrl && new URL(formatRequestPath(runId, request), consoleUrl).href;
}
