// A static evaluator for the small part of Python that crew classes use: literals, concatenation, variables that are
// assigned once, `self` attributes and methods, and environment variables. Nothing is executed.

import { keepNumberOrText } from '../../../json/exact-json.js';
import { getOwn, isRecord } from '../../../json/json.js';
import { truncate } from '../../../text.js';
import type { Diagnostics } from '../diagnostics.js';
import { Draft, type DraftField, PythonCode } from '../drafts.js';
import { MAX_SOURCE_BYTES } from '../readers/source-reader.js';
import { listChildren, type PythonDefinition, type PythonModule, type PythonNode } from './python-module.js';
import { PythonScope } from './python-scope.js';

/** Handles a call of `Agent`, `Task` or `Crew`. `name` is the method or variable that holds the result. */
export type ConstructHandler = (
  type: string,
  fields: Map<string, DraftField>,
  location: string,
  name: string | undefined,
) => unknown;

interface CallArguments {
  positional: unknown[];
  fields: Map<string, DraftField>;
}

const CREWAI_CLASSES = new Set(['Agent', 'Task', 'ConditionalTask', 'Crew']);
/** A method with one of these decorators evaluates to its own name, whatever it returns. */
const OPAQUE_DECORATORS = new Set(['tool', 'callback', 'output_json', 'output_pydantic']);
const MAX_LIST_LENGTH = 1000;

/** Evaluates the expressions of one crew class. An expression whose value is unknown becomes a `PythonCode`. */
export class PythonEvaluator {
  readonly methods: Map<string, PythonDefinition>;
  /** The attributes of `self` that CrewAI's `@CrewBase` adds, such as `agents_config`. */
  readonly injectedAttributes = new Map<string, unknown>();
  readonly #memo = new Map<string, unknown>();
  readonly #moduleScope: PythonScope;
  readonly #classScope: PythonScope;
  readonly #initScope: PythonScope;

  constructor(
    private readonly module: PythonModule,
    definition: PythonDefinition,
    private readonly diagnostics: Diagnostics,
    private readonly construct: ConstructHandler,
    private readonly readsEnvironment = true,
  ) {
    this.methods = new Map(
      module.findDefinitions(definition.body, 'FunctionDefinition').map((method) => [method.name, method]),
    );
    this.#moduleScope = new PythonScope(module, listChildren(module.root));
    this.#classScope = new PythonScope(module, definition.body, this.#moduleScope);
    this.#initScope = this.#createMethodScope(this.methods.get('__init__'));
  }

  /** Evaluates a name that the class body assigns. */
  evaluateAttribute(name: string): unknown {
    const found = this.#classScope.find(name);
    return found?.scope === this.#classScope ? this.#evaluateVariable(name, found) : undefined;
  }

  /** Evaluates the first top-level `return` of a method. */
  evaluateMethod(method: PythonDefinition): unknown {
    return this.#memoize(`call ${method.node.from}`, method.name, () => {
      if (method.decorators.some((decorator) => OPAQUE_DECORATORS.has(decorator))) return new PythonCode(method.name);
      const end = method.body.findIndex(({ name }) => name === 'ReturnStatement');
      const result = listChildren(method.body[end])[1];
      if (!result) return new PythonCode(method.name);
      for (const statement of method.body.slice(0, end)) this.#warnIfNotRun(statement, method);
      return this.#evaluate(result, this.#createMethodScope(method), method.name);
    });
  }

  /** Evaluates the arguments of a call that a function makes. */
  evaluateArgumentsIn(caller: PythonDefinition, call: PythonNode): CallArguments {
    return this.#evaluateArguments(call, this.#createMethodScope(caller), caller.name);
  }

  /** Warns about a statement that may have an effect. Docstrings, prints, imports and simple assignments pass. */
  #warnIfNotRun(statement: PythonNode, method: PythonDefinition): void {
    const text = this.module.getText(statement);
    const isPlain =
      /^(\w?["']|print\(|pass\b|import |from )/.test(text) ||
      (statement.name === 'AssignStatement' && statement.firstChild?.name === 'VariableName');
    if (isPlain) return;
    const message = `this statement of ${method.name}() is not run. If it matters, set what it does with loadCrew's "overrides".`;
    this.diagnostics.warn(this.module.getLocation(statement), message);
  }

  #createMethodScope(method: PythonDefinition | undefined): PythonScope {
    const parameters = method?.node.getChild('ParamList')?.getChildren('VariableName');
    return new PythonScope(this.module, method?.body ?? [], this.#moduleScope, parameters);
  }

  /**
   * Evaluates each expression once, so an agent that is named twice is one agent. The placeholder that is stored first
   * ends circular references.
   */
  #memoize(key: string, name: string, compute: () => unknown): unknown {
    if (!this.#memo.has(key)) {
      this.#memo.set(key, new PythonCode(name));
      this.#memo.set(key, compute());
    }
    return this.#memo.get(key);
  }

  #evaluateVariable(name: string, found: ReturnType<PythonScope['find']>, assignedName = name): unknown {
    if (!found?.node) return new PythonCode(name);
    const { node, scope } = found;
    return this.#memoize(`name ${node.from}`, name, () => this.#evaluate(node, scope, assignedName));
  }

  #evaluate(node: PythonNode, scope: PythonScope, assignedName?: string): unknown {
    const text = this.module.getText(node);
    const parts = listChildren(node);
    const evaluatePart = (part: PythonNode | undefined) => part && this.#evaluate(part, scope);
    const opaque = new PythonCode(truncate(text.split(/[(\n]/)[0]?.trim() || 'an expression', 60));
    switch (node.name) {
      case 'None':
        return null;
      case 'Boolean':
        return text === 'True';
      case 'Number':
      case 'UnaryExpression': {
        const number = Number(text.replaceAll('_', ''));
        return Number.isNaN(number) ? opaque : keepNumberOrText(number, text);
      }
      case 'String':
      case 'FormatString':
        return limitLength(this.module.readString(node, (field) => toText(evaluatePart(field)))) ?? opaque;
      case 'ContinuedString':
        return concatenate(parts.map(evaluatePart)) ?? opaque;
      case 'ParenthesizedExpression':
        return parts[0] ? this.#evaluate(parts[0], scope, assignedName) : opaque;
      case 'ArrayExpression':
      case 'TupleExpression': {
        const lists = parts.map((part, index) =>
          part.name === '*' ? [] : parts[index - 1]?.name === '*' ? toList(evaluatePart(part)) : [evaluatePart(part)],
        );
        return concatenate([[], ...lists]) ?? opaque;
      }
      case 'DictionaryExpression': {
        if (node.getChild('**')) return opaque;
        const values = parts.map(evaluatePart);
        return Object.fromEntries(
          values.flatMap((key, index) => (index % 2 ? [] : [[toText(key), values[index + 1]]])),
        );
      }
      case 'BinaryExpression': {
        const [left, operator, right] = [evaluatePart(parts[0]), this.module.getText(parts[1]), evaluatePart(parts[2])];
        if (operator === 'or' && !(left instanceof PythonCode)) return left || right;
        return (operator === '+' ? concatenate([left, right]) : undefined) ?? opaque;
      }
      case 'VariableName':
        return this.#evaluateVariable(text, scope.find(text), assignedName);
      case 'MemberExpression':
        return this.#evaluateMember(node, scope) ?? opaque;
      case 'CallExpression':
        return this.#evaluateCall(node, scope, assignedName);
      default:
        return opaque;
    }
  }

  #evaluateMember(node: PythonNode, scope: PythonScope): unknown {
    const [object, member] = listChildren(node);
    if (!object || !member) return undefined;
    const [owner, name] = [this.module.getText(object), this.module.getText(member)];
    if (member.name === 'Subscript') {
      const [index, more] = listChildren(member);
      const key = index && !member.getChild(':') && !more ? this.#evaluate(index, scope) : undefined;
      if (this.readsEnvironment && owner === 'os.environ' && typeof key === 'string') return getOwn(process.env, key);
      return getEntry(this.#evaluate(object, scope), key);
    }
    if (owner === 'Process') return name;
    if (owner !== 'self') return undefined;
    const assigned = scope.find(`self.${name}`) ?? this.#initScope.find(`self.${name}`);
    if (this.injectedAttributes.has(name) && (!assigned || name.endsWith('_config')))
      return this.injectedAttributes.get(name);
    return assigned ? this.#evaluateVariable(name, assigned) : (this.evaluateAttribute(name) ?? new PythonCode(name));
  }

  #evaluateCall(node: PythonNode, scope: PythonScope, assignedName: string | undefined): unknown {
    const callee = this.module.getText(node.firstChild);
    const name = truncate(
      callee
        .replace(/\([^]*\)/, '')
        .split('.')
        .at(-1) ?? callee,
      60,
    );
    const method = callee === `self.${name}` ? this.methods.get(name) : undefined;
    if (method) return this.evaluateMethod(method);

    const { positional, fields } = this.#evaluateArguments(node, scope, name);
    const [first, second = null] = positional;
    if (CREWAI_CLASSES.has(name)) return this.construct(name, fields, this.module.getLocation(node), assignedName);
    if (this.readsEnvironment && /^(os\.)?(getenv|environ\.get)$/.test(callee) && typeof first === 'string') {
      return getOwn(process.env, first) ?? fields.get('default')?.value ?? second;
    }
    if (/^self\.(agents|tasks)_config\.get$/.test(callee)) {
      return getEntry(this.injectedAttributes.get(callee.split('.')[1] ?? ''), first) ?? new PythonCode(name);
    }
    const options = Object.fromEntries(Array.from(fields, ([key, { value }]) => [key, value]));
    return new PythonCode(name, name === 'LLM' && first !== undefined ? { model: first, ...options } : options);
  }

  #evaluateArguments(call: PythonNode, scope: PythonScope, calleeName: string): CallArguments {
    const positional: unknown[] = [];
    const fields = new Map<string, DraftField>();
    // The parser gives a flat list, in which `role="x"` is three nodes and `**options` is two.
    const parts = listChildren(call.getChild('ArgList'));
    for (const [index, part] of parts.entries()) {
      if (['AssignOp', '*', '**'].includes(part.name) || parts[index + 1]?.name === 'AssignOp') continue;
      const value = this.#evaluate(part, scope);
      const location = this.module.getLocation(part);
      const operator = parts[index - 1]?.name;
      if (operator === 'AssignOp') fields.set(this.module.getText(parts[index - 2]), { value, location });
      else if (operator !== '**') positional.push(value);
      else if (value instanceof Draft) fields.set('config', { value, location });
      else if (value instanceof PythonCode || !isRecord(value))
        this.diagnostics.warn(location, `the ** arguments of ${calleeName}() are not read.`);
      else for (const [key, entry] of Object.entries(value)) fields.set(key, { value: entry, location });
    }
    return { positional, fields };
  }
}

const toList = (value: unknown): unknown[] => (Array.isArray(value) ? value : [value]);
const toText = (value: unknown) => (typeof value === 'string' || typeof value === 'number' ? String(value) : undefined);
const limitLength = (text: string | undefined) =>
  text !== undefined && text.length <= MAX_SOURCE_BYTES ? text : undefined;

/** Joins strings or lists. The result is capped, since repeated doubling in a small file could exhaust memory. */
function concatenate(values: unknown[]): unknown {
  if (values.every((value) => typeof value === 'string')) return limitLength(values.join(''));
  const items = values.every(Array.isArray) ? values.flat() : undefined;
  return items && items.length <= MAX_LIST_LENGTH ? items : undefined;
}

function getEntry(container: unknown, key: unknown): unknown {
  if (Array.isArray(container)) return typeof key === 'number' ? container.at(key) : undefined;
  if (typeof key !== 'string' || container instanceof PythonCode) return undefined;
  if (container instanceof Draft) return container.fields.get(key)?.value;
  if (typeof container === 'function') return (container as (key: string) => unknown)(key);
  return isRecord(container) ? getOwn(container, key) : undefined;
}
