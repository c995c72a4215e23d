import { Clock } from 'lucide-react';
import type { ReactNode } from 'react';
import { RelativeTime, useNow } from '../components/time.js';

const URGENT_MS = 4 * 3_600_000;

export function Deadline({ time }: { time: string }): ReactNode {
  const isUrgent = Date.parse(time) - useNow(60_000) < URGENT_MS;
  return (
    <span className={`deadline${isUrgent ? ' urgent' : ''}`}>
      <Clock /> Expires <RelativeTime time={time} />
    </span>
  );
}
