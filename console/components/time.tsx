import { type ReactNode, useEffect, useState } from 'react';
import { formatDateTime, formatDuration, formatRelative } from './format.js';

/** Renders the caller again at this interval, if there is one. */
export function useNow(intervalMs: number | undefined): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = intervalMs && setInterval(() => setNow(Date.now()), intervalMs);
    return () => clearInterval(timer);
  }, [intervalMs]);
  return now;
}

export function RelativeTime({ time }: { time: string }): ReactNode {
  return (
    <time dateTime={time} title={formatDateTime(time)}>
      {formatRelative(Date.parse(time), useNow(10_000))}
    </time>
  );
}

/** Keeps counting while there is no end. */
export function Elapsed({ from, to }: { from: number; to: number | undefined }): ReactNode {
  const now = useNow(to === undefined ? 1000 : undefined);
  return formatDuration((to ?? now) - from);
}
