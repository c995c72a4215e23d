// Follows a run's events into its tree. The page is drawn again a few times a second, however fast they come.
import { useEffect, useState } from 'react';
import type { RunEvent } from '../../src/protocol/run-events.js';
import { ApiError, fetchApi, keepConnected, readEvents, route } from '../api/fetch-api.js';
import { RunTree } from './run-tree.js';

const REDRAW_MS = 150;

export interface LiveTree {
  /** It changes in place. Each change comes with a new `LiveTree`. */
  tree: RunTree;
  /** The run has ended, and all of its events have been read. */
  isComplete?: boolean;
  error?: Error;
}

export function useRunTree(id: string): LiveTree {
  const [live, setLive] = useState<LiveTree>(() => ({ tree: new RunTree() }));
  const { tree } = live;
  const isVisible = usePageVisibility();
  useEffect(() => {
    if (!isVisible) return undefined;
    const stop = new AbortController();
    const { signal } = stop;
    let timer: ReturnType<typeof setTimeout> | undefined;
    const redraw = (state: Omit<LiveTree, 'tree'> = {}): void => {
      clearTimeout(timer);
      timer = undefined;
      setLive({ tree, ...state });
    };
    const follow = async (): Promise<void> => {
      const response = await fetchApi(route`/runs/${id}/events`, { query: { after: tree.sequence }, signal });
      if (response.status === 204) {
        tree.end();
        return redraw({ isComplete: true });
      }
      redraw();
      const before = tree.sequence;
      for await (const event of readEvents<RunEvent>(response, signal)) {
        tree.add(event);
        timer ??= setTimeout(redraw, REDRAW_MS);
      }
      // A proxy may end a stream as cleanly as the end of the run does, so only a 204 is believed.
      if (tree.sequence > before) return follow();
      throw new ApiError(0, 'stream_ended', 'The stream of events has ended early.');
    };
    void keepConnected(signal, follow, (error) => redraw({ error }));
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [id, tree, isVisible]);
  return live;
}

/** A browser opens only six connections to a server, so a hidden tab must not hold one. */
function usePageVisibility(): boolean {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = (): void => setVisible(!document.hidden);
    document.addEventListener('visibilitychange', update);
    return () => document.removeEventListener('visibilitychange', update);
  }, []);
  return isVisible;
}
