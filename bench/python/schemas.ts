// Makes values from JSON Schemas, and reads the notation that CrewAI 0.x writes into prompts in place of one.

export interface Schema {
  type?: string | string[];
  properties?: Record<string, Schema>;
  items?: Schema;
  anyOf?: Schema[];
  oneOf?: Schema[];
  allOf?: Schema[];
  enum?: unknown[];
  const?: unknown;
  $ref?: string;
  $defs?: Record<string, Schema>;
  definitions?: Record<string, Schema>;
  minimum?: number;
  minItems?: number;
  minLength?: number;
}

const MAX_DEPTH = 12;
const PYTHON_TYPES: Record<string, string> = {
  int: 'integer',
  float: 'number',
  bool: 'boolean',
  list: 'array',
  dict: 'object',
};

/** Fills in every property and ignores defaults, because CrewAI 0.x shows the model neither `required` nor those. */
export function makeValue(schema: Schema, root = schema, depth = 0): unknown {
  const make = (part: Schema) => makeValue(part, root, depth + 1);
  if (schema.$ref) return make({ ...root.definitions, ...root.$defs }[schema.$ref.split('/').at(-1) ?? ''] ?? {});
  if (schema.const !== undefined) return schema.const;
  if (schema.enum) return schema.enum[0];
  const choice = (schema.anyOf ?? schema.oneOf ?? schema.allOf)?.find((each) => readType(each) !== 'null');
  if (choice) return make(choice);
  switch (readType(schema)) {
    case 'object': {
      const properties = depth > MAX_DEPTH ? [] : Object.entries(schema.properties ?? {});
      return Object.fromEntries(properties.map(([name, part]) => [name, make(part)]));
    }
    case 'array': {
      const { items = {}, minItems = 1 } = schema;
      if (depth > MAX_DEPTH || Object.keys(items).length === 0) return [];
      return Array.from({ length: Math.max(1, minItems) }, () => make(items));
    }
    case 'integer':
    case 'number':
      return Math.max(1, schema.minimum ?? 1);
    case 'boolean':
      return true;
    default:
      return 'sample'.padEnd(schema.minLength ?? 0, 'x');
  }
}

function readType({ type = [], properties }: Schema): string | undefined {
  const types = [type].flat().map((name) => name.toLowerCase());
  return types.find((name) => name !== 'null') ?? types[0] ?? (properties && 'object');
}

/** Reads the schema with which `text` begins: a JSON Schema, or types such as `{ "names": List[str] }`. */
export function readSchema(text: string): Schema {
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(/"(?:[^"\\]|\\.)*"|[{}]/g)) {
    depth += Number(token === '{') - Number(token === '}');
    if (depth > 0) continue;
    const source = text.slice(0, index + 1);
    try {
      const parsed = JSON.parse(source) as Schema & { json_schema?: { schema: Schema } };
      return parsed.json_schema?.schema ?? parsed;
    } catch {
      return readPythonType(source);
    }
  }
  return {};
}

export function readPythonType(text: string): Schema {
  const tokens = [...(text.match(/"[^"]*"|[\w.]+|[{}[\]]/g) ?? [])];
  const read = (): Schema => {
    const name = tokens.shift()?.toLowerCase() ?? '';
    if (name === '{') {
      const properties: Record<string, Schema> = {};
      for (let key = tokens.shift(); key && key !== '}'; key = tokens.shift()) properties[key.slice(1, -1)] = read();
      return { type: 'object', properties };
    }
    const parameters: Schema[] = [];
    if (tokens[0] === '[') {
      tokens.shift();
      while (tokens.length > 0 && tokens.at(0) !== ']') parameters.push(read());
      tokens.shift();
    }
    if (['optional', 'union', 'uniontype'].includes(name)) return { anyOf: parameters };
    return { type: PYTHON_TYPES[name] ?? 'string', items: parameters[0] };
  };
  return read();
}
