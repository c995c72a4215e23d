// Reads a project's `main.py`, which is never run. The literal inputs of its kickoff become the crew's defaults, and
// whatever else it does is reported, so that nothing is dropped without a word.

import { isRecord, type Json, type JsonObject } from '../../../json/json.js';
import { quoteNames } from '../../../text.js';
import { Diagnostics } from '../diagnostics.js';
import { type DraftField, PythonCode } from '../drafts.js';
import { PythonEvaluator } from './python-evaluator.js';
import { listChildren, type PythonDefinition, type PythonModule, type PythonNode } from './python-module.js';

/** CrewAI's templates register one of the first two as the project's script. */
const ENTRY_NAMES = ['run', 'kickoff', 'main'];
const KICKOFF = /\.a?kickoff(_async)?$/;
/** Calls that a run can do without. Evercrew prints the result, reads `.env` and creates output folders itself. */
const HARMLESS_CALL = /^(print|load_dotenv|os\.makedirs|warnings\.\w+|logg(er|ing)\.\w+)\(/;
const DECLARATIONS = [
  'ImportStatement',
  'FunctionDefinition',
  'ClassDefinition',
  'DecoratedStatement',
  'PassStatement',
];
const REMEDY = 'To run all of it, add --python.';

/** Returns the literal inputs, if the entry point makes exactly one kickoff. */
export function readMainInputs(module: PythonModule, diagnostics: Diagnostics): DraftField | undefined {
  const topLevel = listChildren(module.root);
  const functions = module.findDefinitions(topLevel, 'FunctionDefinition');
  const [named] = ENTRY_NAMES.flatMap((name) => functions.findLast((found) => found.name === name) ?? []);
  const statements = flattenBlocks(module, named?.body ?? topLevel);
  const entry: PythonDefinition = { name: 'main', decorators: [], node: module.root, ...named, body: statements };

  const kickoffs = statements.flatMap((statement) =>
    listKickoffs(module, statement).map((call) => ({ statement, call })),
  );
  const [kickoff] = kickoffs;
  const isSingle = kickoffs.length === 1 && !isCompound(kickoff?.statement);
  const extra = statements.find(
    (statement) => !(isSingle && statement === kickoff?.statement) && !isHarmless(module, statement),
  );
  if (extra) {
    const message = `${module.source.name} is not run, and from here on it does more than one kickoff with literal inputs. ${REMEDY}`;
    diagnostics.warn(module.getLocation(extra), message);
  }
  return kickoff && isSingle ? readInputs(module, entry, kickoff.call, diagnostics) : undefined;
}

function readInputs(
  module: PythonModule,
  entry: PythonDefinition,
  call: PythonNode,
  diagnostics: Diagnostics,
): DraftField | undefined {
  const noClass = { ...entry, body: [] };
  // A variable of the environment may be a secret, and a run's inputs are stored.
  const evaluator = new PythonEvaluator(module, noClass, new Diagnostics(), (type) => new PythonCode(type), false);
  const { positional, fields } = evaluator.evaluateArgumentsIn(entry, call);
  const given = fields.get('inputs')?.value ?? positional[0];
  if (given === undefined || given === null) return undefined;
  const location = module.getLocation(call);
  if (!isRecord(given) || given instanceof PythonCode)
    return diagnostics.warn(
      location,
      'the inputs of this kickoff are computed, so they are not read. Give them with --input.',
    );
  const value: JsonObject = Object.fromEntries(
    Object.entries(given).filter((input): input is [string, Json] => isLiteral(input[1])),
  );
  const computed = Object.keys(given).filter((name) => !Object.hasOwn(value, name));
  if (computed.length > 0)
    diagnostics.warn(
      location,
      `these inputs are computed, so they have no default: ${quoteNames(computed)}. Give them with --input.`,
    );
  return { value, location };
}

function isLiteral(value: unknown): value is Json {
  if (value === undefined || value instanceof PythonCode) return false;
  return typeof value === 'object' && value !== null ? Object.values(value).every(isLiteral) : true;
}

/** Puts the body of each `try` and of `if __name__ == ...` in the place of that statement. */
function flattenBlocks(module: PythonModule, statements: PythonNode[]): PythonNode[] {
  return statements.flatMap((statement) => {
    const isPlainBlock = statement.name === 'TryStatement' || /^if\s+__name__\s*==/.test(module.getText(statement));
    return isPlainBlock ? flattenBlocks(module, listChildren(statement.getChild('Body'))) : statement;
  });
}

function listKickoffs(module: PythonModule, statement: PythonNode): PythonNode[] {
  const calls: PythonNode[] = [];
  if (DECLARATIONS.includes(statement.name)) return calls;
  statement.cursor().iterate(({ name, node }) => {
    if (name === 'CallExpression' && KICKOFF.test(module.getText(node.firstChild))) calls.push(node);
  });
  return calls;
}

/** A branch, a loop or a comprehension may run its kickoff any number of times. */
function isCompound(statement: PythonNode | undefined): boolean {
  let found = false;
  statement?.cursor().iterate(({ name }) => {
    found ||= name === 'Body' || name.includes('Comprehension') || name === 'ConditionalExpression';
  });
  return found;
}

/** An assignment to a variable only matters through the inputs, which are reported by themselves. */
function isHarmless(module: PythonModule, statement: PythonNode): boolean {
  if (DECLARATIONS.includes(statement.name)) return true;
  if (listKickoffs(module, statement).length > 0) return false;
  const [first, second] = listChildren(statement);
  if (statement.name === 'ReturnStatement') return second?.name !== 'CallExpression';
  if (statement.name === 'AssignStatement') return first?.name === 'VariableName';
  return first?.name === 'String' || HARMLESS_CALL.test(module.getText(statement));
}
