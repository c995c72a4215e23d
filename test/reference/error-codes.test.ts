import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { ERROR_CODES_BY_AREA } from '../../src/error-codes/error-codes.js';
import { findNames, readSource } from './source-files.js';

const entries = Object.values(ERROR_CODES_BY_AREA).flatMap((area) => Object.entries(area));
const listed = entries.map(([code]) => code);
const source = readSource((path) => path.includes('error-codes'));

/** The ways in which the source raises a code. A comparison, or a list of codes to look for, raises none. */
const raised = findNames(
  source,
  /\b(?:EvercrewError|McpSetupError|throwFailure|createPathError|toFault|discardAndFail|super)\(\s*'(\w+)'/g,
  /\bcode(?::| =| \?\?)\s+['"]([a-z]\w*)['"](?! \||\])/g,
  /'(\w+)' satisfies ErrorCode/g,
  /\bconst (?:STORE_REJECTED|PACKAGE_UNAVAILABLE) = '(\w+)'/g,
  /\bE[A-Z]+: \['(\w+)', '/g,
  /(?:return|[?:]) '(model_\w+|store_unavailable)'/g,
);
if (source.some(({ text }) => text.includes('`http_${status}`'))) raised.push('http_NNN');

it('lists each code once', () => {
  expect(listed.filter((code, index) => listed.indexOf(code) !== index)).toEqual([]);
});

it('lists no code that nothing raises', () => {
  expect(listed.filter((code) => !raised.includes(code))).toEqual([]);
});

// The compiler checks the constructors. This also covers Python, and plain objects whose `code` may be any string.
it('lists every code that is raised', () => {
  const zodIssueCode = 'custom';
  expect(raised.filter((code) => !listed.includes(code) && code !== zodIssueCode)).toEqual([]);
});

it('gives each code a cause and a remedy in sentences', () => {
  const isSentence = (text) => /^[A-Z`].+\.$/.test(text);
  expect(entries.filter(([, { cause, remedy }]) => !isSentence(cause) || !isSentence(remedy))).toEqual([]);
});

it('keeps the texts out of the running program', () => {
  expect(source.filter(({ text }) => /^import (?!type ).*\/error-codes\//m.test(text)).map(({ path }) => path)).toEqual(
    [],
  );
  expect(readFileSync('dist/workflow-bundle.js', 'utf8').includes('ERROR_CODES_BY_AREA')).toBe(false);
});
