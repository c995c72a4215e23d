// Decides which files `dev` watches, and notices their changes. They are the files that the project read as it loaded,
// and not all of its folder, because runs write there too.
//
// The files are polled. There are few of them, and polling treats a save by rename, a replaced folder, a link and a
// mounted volume all alike. A stamp taken before each read also reveals an edit that was made during the load.
import { dirname, join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type FileStamps, listChangedFiles, stampFile } from '../project/file-stamps.js';
import { ANY_SOURCE, listFolderSources, listSources } from '../project/list-sources.js';
import type { ProjectLocation } from '../project/load-project.js';

const POLL_MS = 100;
/** A burst of saves is over when the files have stayed the same for this long. */
const SETTLE_MS = 60;
/** In a large folder the polls are spaced out, so that they take no more than this share of the time. */
const MAX_POLL_SHARE = 0.05;

/** A lock file stands for `node_modules`, which is not watched. */
const ALWAYS_WATCHED = ['.env', 'package.json', 'package-lock.json', 'pnpm-lock.yaml', 'yarn.lock', 'bun.lock'];
/** Python reads its files in another process, so they are found by name. */
const PYTHON_SOURCE =
  /\.py$|^\/(pyproject\.toml|uv\.lock)$|\/(config\/.*|[^/]*(agents|tasks|evercrew)[^/]*)\.(ya?ml|jsonc?)$/;
/** A new file of these names changes a CrewAI project, although no other file refers to it. */
const CREW_FILE = /\/(crew\.(jsonc?|py)|(agents|tasks)\.ya?ml|evercrew\.config\.m?[jt]s)$/;

export class WatchedFiles {
  #stamps: FileStamps = new Map();
  /** What the latest version has read, or Python will. */
  #used = new Set<string>();
  /** The source files that were there when the latest load began. */
  #existing = new Set<string>();
  readonly #writtenByProject = new Set<string>();
  #hasFailed = false;

  constructor(
    private readonly location: ProjectLocation,
    private readonly home: string,
  ) {}

  get stamps(): [string, string][] {
    return [...this.#stamps].filter(([path]) => !this.#writtenByProject.has(path));
  }

  /** The files of the version before stay watched until a load succeeds, as a failed one may not get to them. */
  beginLoad(): void {
    const { folder, python } = this.location;
    const pythonSources = python === undefined ? [] : this.#listSources(PYTHON_SOURCE);
    this.#used = new Set([...ALWAYS_WATCHED.map((name) => join(folder, name)), ...pythonSources]);
    this.#stamps = new Map([...this.#stamps.keys(), ...this.#used].map((path) => [path, stampFile(path)]));
    this.#existing = new Set(this.#listPossibleSources());
    this.#hasFailed = false;
  }

  endLoad({ failed }: { failed: boolean }): void {
    this.#hasFailed = failed;
    if (!failed) this.#stamps = new Map([...this.#stamps].filter(([path]) => this.#used.has(path)));
  }

  addRead(path: string, stamp: string): void {
    if (!this.#used.has(path)) this.#stamps.set(path, stamp);
    this.#used.add(path);
  }

  /** A file that the project writes is its data, even if it also reads that file as it loads. */
  addWritten(path: string): void {
    this.#writtenByProject.add(path);
  }

  /** Resolves to the files that have changed since the latest load read them, once they have stopped changing. */
  async waitForChange(signal: AbortSignal): Promise<string[]> {
    let previous = '';
    for (;;) {
      const startedAt = performance.now();
      const changed = [...listChangedFiles(this.stamps), ...this.#listNewFiles()];
      const current = changed.map((path) => `${path} ${stampFile(path)}`).join('\n');
      if (current && current === previous) return changed;
      previous = current;
      const pollMs = Math.max(POLL_MS, (performance.now() - startedAt) / MAX_POLL_SHARE);
      await sleep(current ? SETTLE_MS : Math.min(pollMs, 1000), undefined, { signal });
    }
  }

  /** A load that failed may have missed a file, so any new source file is then worth another try. */
  #listNewFiles(): string[] {
    const crewFiles = () => (this.location.crewai ? this.#listSources(CREW_FILE) : []);
    return (this.#hasFailed ? this.#listPossibleSources() : crewFiles()).filter(
      (path) => !this.#existing.has(path) && !this.#stamps.has(path) && !this.#writtenByProject.has(path),
    );
  }

  /** Outside the project's folder, a missing module is looked for beside the modules that were found. */
  #listPossibleSources(): string[] {
    const isOutside = (path: string) => relative(this.location.folder, path).startsWith('..');
    const modules = [...this.#stamps.keys()].filter((path) => /\.[cm]?[jt]sx?$/.test(path) && isOutside(path));
    const outside = [...new Set(modules.map(dirname))].flatMap((folder) => listFolderSources(folder, ANY_SOURCE));
    return [...this.#listSources(ANY_SOURCE), ...outside];
  }

  #listSources(pattern: RegExp): string[] {
    return listSources({ folder: this.location.folder, home: this.home }, pattern);
  }
}
