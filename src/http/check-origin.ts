// Keeps a page of another site from using a browser's access to the API, by a request of its own or by DNS rebinding.

import type { HttpOptions } from '../define/options/http-options.js';
import { EvercrewError } from '../errors.js';

const parseUrl = (text: string): URL | undefined => (URL.canParse(text) ? new URL(text) : undefined);

export function checkHostAndOrigin({ headers, url }: Request, { hosts, origins = [] }: HttpOptions): void {
  const host = parseUrl(`http://${headers.get('host') ?? new URL(url).host}`);
  if (!host || (hosts && !hosts.includes(host.hostname)))
    throw new EvercrewError(
      'bad_host',
      "The API is not served under this host name. Add the name to the project's http.hosts.",
    );
  const origin = headers.get('origin');
  // Behind a proxy that ends TLS the scheme is not known, so an origin is the server's own if it has the same host.
  if (origin === null || origins.includes(origin) || parseUrl(origin)?.host === host.host) return;
  throw new EvercrewError(
    'bad_origin',
    "Pages of this origin may not call the API. Add it to the project's http.origins.",
  );
}
