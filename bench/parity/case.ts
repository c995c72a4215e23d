import { isDeepStrictEqual } from 'node:util';

export type Side = 'crewai' | 'evercrew';

/** What one side did in one case. `refused` is an error before the run began, and `error` one during it. */
export type Observed = Record<string, unknown>;

/** The fields of an observation that a case is about. A regular expression stands for a text that it matches. */
export type Expected = Record<string, unknown>;

/**
 * A crew's case is data in `cases/`, from which both sides build their own crew. A flow is written twice under one name,
 * in `cases/flows.ts` and `python/flows.py`. Give `same`, or `crewai` and `evercrew`, with the fields to compare.
 */
export type Case = { name: string } & ({ same: Expected } | Record<Side, Expected>);

/** How an observation departs from what the case expects of this side. A failure must always be expected. */
export function findMismatches(subject: Case, side: Side, observed: Observed): string[] {
  const expected = { refused: undefined, error: undefined, ...('same' in subject ? subject.same : subject[side]) };
  return Object.entries<unknown>(expected)
    .filter(([field, wanted]) => !matches(observed[field], wanted))
    .map(([field, wanted]) => `${side} ${field}: expected ${formatValue(wanted)}, got ${formatValue(observed[field])}`);
}

function matches(value: unknown, wanted: unknown): boolean {
  return wanted instanceof RegExp ? typeof value === 'string' && wanted.test(value) : isDeepStrictEqual(value, wanted);
}

function formatValue(value: unknown): string {
  return value instanceof RegExp ? String(value) : (JSON.stringify(value) ?? 'nothing');
}
