import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { type TypeScript, ts } from './compiler.js';

const COMPILER_OPTIONS = {
  module: 'NodeNext',
  target: 'ES2023',
  lib: ['ES2023'],
  types: ['node'],
  strict: true,
  skipLibCheck: true,
};

/** Users send these payloads with Temporal's own tools, so they are public although no entry point exports them. */
const SIGNAL_PAYLOADS = `export type { Decision as DecideSignal, RunMessage as SendSignal } from '../../dist/protocol/requests.js';`;

const manifest: { exports: Record<string, string | { types: string; default: string }> } = JSON.parse(
  readFileSync('package.json', 'utf8'),
);
const modules = Object.entries(manifest.exports).flatMap(([path, files]) =>
  typeof files === 'string' ? [] : [{ name: `evercrew${path.slice(1)}`, ...files }],
);

/** A module that users import, with the sorted names that it exports. */
export interface EntryPoint {
  name: string;
  values: string[];
  types: string[];
}

/** Returns the names that each entry point exports, and every declaration that is reachable from them. */
export async function readDeclarations() {
  const bundle = ts.createSourceFile('bundle.d.ts', bundleDeclarations(), ts.ScriptTarget.Latest, true);
  const shapes = ts.createPrinter({ removeComments: true, newLine: ts.NewLineKind.LineFeed }).printFile(bundle);
  return { entryPoints: await listEntryPointExports(), bundle, shapes };
}

async function listEntryPointExports(): Promise<EntryPoint[]> {
  const { options } = ts.convertCompilerOptionsFromJson(COMPILER_OPTIONS, '.');
  const program = ts.createProgram(
    modules.map(({ types }) => types),
    options,
  );
  const checker = program.getTypeChecker();
  const targetsByName = new Map<string, TypeScript.Symbol>();
  const entryPoints: EntryPoint[] = [];
  for (const { name, types, default: code } of modules) {
    const values = await import(pathToFileURL(resolve(code)).href);
    const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(types)!)!);
    for (const symbol of symbols) {
      const target = symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
      if ((targetsByName.get(symbol.name) ?? target) !== target)
        throw new Error(`Two entry points export different things as "${symbol.name}". Rename one.`);
      targetsByName.set(symbol.name, target);
    }
    const names = symbols.map((symbol) => symbol.name).sort();
    entryPoints.push({
      name,
      values: names.filter((key) => key in values),
      types: names.filter((key) => !(key in values)),
    });
  }
  return entryPoints;
}

function bundleDeclarations(): string {
  // API Extractor takes one entry point, and that must lie inside the package.
  mkdirSync('.evercrew', { recursive: true });
  const folder = mkdtempSync(resolve('.evercrew/exports-'));
  const [entry, output] = [join(folder, 'all.d.ts'), join(folder, 'bundle.d.ts')];
  try {
    writeFileSync(
      entry,
      [...modules.map((module) => `export * from '../../${module.default}';`), SIGNAL_PAYLOADS].join('\n'),
    );
    const config = ExtractorConfig.prepare({
      configObjectFullPath: undefined,
      packageJsonFullPath: resolve('package.json'),
      configObject: {
        projectFolder: resolve('.'),
        mainEntryPointFilePath: entry,
        compiler: { overrideTsconfig: { compilerOptions: COMPILER_OPTIONS, files: [entry] } },
        dtsRollup: { enabled: true, untrimmedFilePath: output },
      },
    });
    const { succeeded } = Extractor.invoke(config, {
      localBuild: true,
      messageCallback: (message) => {
        message.handled = message.logLevel !== 'error';
      },
    });
    if (!succeeded) throw new Error('API Extractor could not bundle the declarations.');
    return readFileSync(output, 'utf8');
  } finally {
    rmSync(folder, { recursive: true });
  }
}
