import { expect, it } from 'vitest';
import { ENVIRONMENT_VARIABLES } from '../../src/cli/environment-variables.js';
import { MODEL_PROVIDERS } from '../../src/models/providers.js';
import { findNames, readSource } from './source-files.js';

const listed = Object.values(ENVIRONMENT_VARIABLES).flatMap((group) => group.flatMap(({ names }) => names));
const source = readSource((path) => /error-codes|environment-variables/.test(path));

const inLists = findNames(source, /const \{([^}]+)\} = process\.env/g, /readFirstVariable\(('[^)]+)\)/g);
const read = [
  ...findNames(
    source,
    /\b(?:env|environment)\.([A-Z][A-Z_]+|npm_\w+)\b/g,
    /(?:\benv\[|\benviron\[|\benviron\.get\(|\bgetenv\(|\breadVariable\(|[vV]ariable(?::| =) |VARIABLE = )['"](\w+)['"]/g,
    /'((?:EVERCREW_|OTEL_|PGSSL)[A-Z_]+)'/g,
  ),
  ...inLists.flatMap((list) => list.match(/\b[A-Z][A-Z_]+\b/g) ?? []),
  ...findNames(source, /readPem\('(\w+)'/g).flatMap((prefix) => [`${prefix}_PATH`, `${prefix}_DATA`]),
  ...findNames(source, /readVariable\('(\w+_proxy)'/g).map((name) => name.toUpperCase()),
  ...Object.values(MODEL_PROVIDERS).flatMap(({ keys, urls }) => [...keys, ...urls]),
];

/** The libraries that Evercrew uses read these. */
const READ_BY_LIBRARIES = [
  'AWS_SECRET_ACCESS_KEY',
  'OTEL_BSP_SCHEDULE_DELAY',
  'OTEL_EXPORTER_OTLP_HEADERS',
  'OTEL_RESOURCE_ATTRIBUTES',
  'OTEL_SERVICE_NAME',
];

it('lists every variable that the code reads, once, and no other', () => {
  expect(listed.toSorted()).toEqual([...new Set([...read, ...READ_BY_LIBRARIES])].sort());
});
