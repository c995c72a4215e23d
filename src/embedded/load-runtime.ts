// Loads `local-runtime.ts` on first use, by an import that bundlers and file tracers do not follow.
// Node resolves the import at run time: to this very package when it is not bundled, and otherwise to the package
// that is installed beside the bundle, if there is one.

import { type ErrorCode, EvercrewError } from '../errors.js';
import type * as LocalRuntime from './local-runtime.js';

/** The code of the error for a bundled program that needs the installed package and cannot load it. */
export const PACKAGE_UNAVAILABLE = 'package_unavailable';

export async function callLocalRuntime<Result>(
  call: (runtime: typeof LocalRuntime) => Promise<Result>,
): Promise<Result> {
  const runtime = await importLocalRuntime();
  try {
    return await call(runtime);
  } catch (cause) {
    // A bundle has its own copy of the error class, which is the one that its `instanceof` checks know.
    const isFromOtherCopy = runtime.EvercrewError !== EvercrewError && cause instanceof runtime.EvercrewError;
    throw isFromOtherCopy ? new EvercrewError(cause.code as ErrorCode, cause.message, { cause }) : cause;
  }
}

async function importLocalRuntime(): Promise<typeof LocalRuntime> {
  // Bundlers and tracers follow any specifier that they can evaluate, and none evaluates this call.
  const specifier = decodeURI('evercrew/internal/local-runtime');
  try {
    return await import(/* webpackIgnore: true */ /* turbopackIgnore: true */ /* @vite-ignore */ specifier);
  } catch (cause) {
    const message =
      'The embedded server, a worker in this process and direct reads of the store need the installed "evercrew" ' +
      `package, and this program cannot load it (${(cause as Error).message}). Install the package where the ` +
      'program runs, or set TEMPORAL_ADDRESS to use a server and workers elsewhere.';
    throw new EvercrewError(PACKAGE_UNAVAILABLE, message, { cause });
  }
}
