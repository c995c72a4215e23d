// The body of `dev`. A reload is a rolling deploy on one machine: each version of the project runs in a child process,
// and the old one drains once the new one serves. This process runs none of the project's code, so no edit can crash or
// block it, and whatever a version has imported, opened or started goes away with that version.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { EvercrewError } from '../../errors.js';
import { raceWithAbort } from '../../io/abort.js';
import { startJsonLog } from '../../telemetry/log.js';
import { openWatchRecord, type WatchRecord } from '../project/stale-dev.js';
import type { Session } from '../session.js';
import { type ForwardedPorts, openForwardedPorts } from './forwarded-ports.js';
import type { ChildMessage, DevOptions, FixedVariables, LoadRequest } from './messages.js';
import { reportFailedDrain, reportFailedReload, reportReload, reportSlowLoad } from './reload-report.js';
import { type VersionExit, VersionProcess } from './version-process.js';
import { WatchedFiles } from './watched-files.js';

/** A load that takes longer is reported, and the next edit ends it. */
const SLOW_LOAD_MS = 3000;
const MIN_LOAD_LIMIT_MS = 30_000;
/** A version whose event loop is blocked by a call cannot confirm its hand-over, and must not hold up later reloads. */
const HAND_OVER_LIMIT_MS = 2000;

type Serving = Extract<ChildMessage, { type: 'serving' }> & { version: VersionProcess };

/** Serves the project until the command is interrupted, or the version that serves has ended. Returns the exit code. */
export async function serveAndReload(session: Session, options: DevOptions): Promise<number> {
  if (options.log) startJsonLog(options.log);
  const ports = await openForwardedPorts(options);
  const exitCode = await new Reloader(session, options, ports).run();
  await ports.close();
  return exitCode;
}

class Reloader {
  readonly #files: WatchedFiles;
  readonly #versions = new Set<VersionProcess>();
  readonly #stopping = new AbortController();
  /** The version that was last asked to load. Only its reads are watched. */
  #latest: VersionProcess | undefined;
  #current: Serving | undefined;
  #fixedVariables: FixedVariables = {};
  #loadLimitMs = MIN_LOAD_LIMIT_MS;
  #writeRecord: ((record: WatchRecord) => Promise<void>) | undefined;
  #recorded: Promise<void> = Promise.resolve();
  #state: 'loading' | 'failed' | 'loaded' = 'loading';

  constructor(
    private readonly session: Session,
    private readonly options: DevOptions,
    private readonly ports: ForwardedPorts,
  ) {
    this.#files = new WatchedFiles(session.location, session.home);
  }

  async run(): Promise<number> {
    const { signal } = this.#stopping;
    process.once('exit', () => this.#versions.forEach((version) => version.kill()));
    void this.session.interruption.exitCode.then(() => this.#stopping.abort());
    try {
      await raceWithAbort(this.#serveAndWatch(), signal);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#stopping.abort();
      await Promise.all([...this.#versions].map((version) => version.stop()));
    }
    const exit: VersionExit | undefined = await this.#current?.version.exited;
    if (exit?.error) throw exit.error;
    return 0;
  }

  async #serveAndWatch(): Promise<never> {
    const startedAt = performance.now();
    const first = this.#spawn();
    this.#fixedVariables = (await this.#load(first)).fixedVariables;
    this.#loadLimitMs = Math.max(MIN_LOAD_LIMIT_MS, 3 * (performance.now() - startedAt));
    if (this.session.usesDevQueue) this.#writeRecord = await openWatchRecord(this.session.home);
    await this.#endLoad('loaded');
    await this.#serve(first);

    /** The files that have changed since the version that serves was loaded. */
    const changed = new Set<string>();
    let standby = this.#spawn();
    for (;;) {
      for (const path of await this.#files.waitForChange(this.#stopping.signal)) changed.add(path);
      const version = standby.isAlive ? standby : this.#spawn();
      // The next edit may follow at once, as it does in an editor that saves by itself.
      standby = this.#spawn();
      if (await this.#reload(version, [...changed])) changed.clear();
    }
  }

  /** Returns whether the version now serves. */
  async #reload(version: VersionProcess, changedFiles: string[]): Promise<boolean> {
    const startedAt = performance.now();
    const previous = this.#current;
    try {
      const loading = this.#load(version, { fixedVariables: this.#fixedVariables, changedFiles });
      if ((await this.#superviseLoad(loading)) === 'superseded') {
        void version.stop();
        return false;
      }
      const { names, token } = await this.#serve(version);
      if (previous) await this.#retire(previous.version);
      await this.#endLoad('loaded');
      reportReload(this.session, {
        changedFiles,
        durationMs: performance.now() - startedAt,
        names: isDeepStrictEqual(names, previous?.names) ? undefined : names,
        token: token === previous?.token ? undefined : token,
      });
      return true;
    } catch (error) {
      this.#stopping.signal.throwIfAborted();
      void version.stop();
      await this.#endLoad('failed');
      reportFailedReload(this.session, error);
      return false;
    }
  }

  #spawn(): VersionProcess {
    this.#stopping.signal.throwIfAborted();
    const version = new VersionProcess(this.session.inheritedEnvironment);
    this.#versions.add(version);
    void version.exited.then(() => this.#versions.delete(version));
    version.onMessage((message) => {
      if (message.type === 'wrote') this.#files.addWritten(message.path);
      else if (message.type === 'read' && version === this.#latest) this.#files.addRead(message.path, message.stamp);
      else return;
      void this.#record();
    });
    return version;
  }

  #load(version: VersionProcess, reload?: LoadRequest['reload']) {
    this.#latest = version;
    this.#state = 'loading';
    this.#files.beginLoad();
    const { options, ports, session } = this;
    const request = { options, apiUrl: ports.apiUrl, wantsJson: session.output.wantsJson, reload };
    return version.request({ type: 'load', ...request }, 'loaded');
  }

  /** Gives up on a load that hangs, when the next edit comes or its time is over. */
  async #superviseLoad(loading: Promise<unknown>): Promise<'loaded' | 'superseded'> {
    const settled = new AbortController();
    const { signal } = settled;
    const awaitNextEdit = async (): Promise<'superseded'> => {
      await sleep(SLOW_LOAD_MS, undefined, { signal });
      reportSlowLoad(this.session);
      await this.#files.waitForChange(signal);
      return 'superseded';
    };
    const enforceLimit = async (): Promise<never> => {
      await sleep(this.#loadLimitMs, undefined, { signal });
      const message = `The project did not load within ${Math.round(this.#loadLimitMs / 1000)} s. Look for a loop or an "await" that never ends.`;
      throw new EvercrewError('project_load_failed', message);
    };
    // Python may have to install packages first, and has a limit of its own.
    const limits = this.session.location.python === undefined ? [enforceLimit()] : [];
    try {
      return await Promise.race([loading.then(() => 'loaded' as const), awaitNextEdit(), ...limits]);
    } finally {
      settled.abort();
    }
  }

  async #serve(version: VersionProcess): Promise<Serving> {
    this.#stopping.signal.throwIfAborted();
    const serving = { ...(await version.request({ type: 'serve' }, 'serving')), version };
    this.#current = serving;
    this.ports.forwardTo(serving.ports);
    void version.exited.then(({ error }) => {
      if (this.#current === serving) this.#stopping.abort();
      else if (error) reportFailedDrain(this.session, error);
    });
    return serving;
  }

  async #retire(version: VersionProcess): Promise<void> {
    // A version that has ended takes no work either.
    const handedOver = version.request({ type: 'handOver' }, 'handedOver').catch(() => {});
    await Promise.race([handedOver, sleep(HAND_OVER_LIMIT_MS)]);
  }

  #endLoad(state: 'loaded' | 'failed'): Promise<void> {
    this.#state = state;
    this.#files.endLoad({ failed: state === 'failed' });
    return this.#record();
  }

  /** Tells other commands which files the last load saw. Without the record they only miss a wait and a warning. */
  #record(): Promise<void> {
    if (this.#state === 'loading') return this.#recorded;
    const record = { stamps: this.#files.stamps, failed: this.#state === 'failed' };
    return (this.#recorded = this.#recorded.then(() => this.#writeRecord?.(record)).catch(() => {}));
  }
}
