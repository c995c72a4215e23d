import { Ban, Check, CircleHelp, Clock, LoaderCircle, type LucideIcon, SkipForward, Undo2, X } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Tone } from './alert.js';
import { toWords } from './format.js';

const STATUSES = {
  running: ['info', LoaderCircle],
  waiting: ['warning', Clock],
  completed: ['success', Check],
  done: ['success', Check],
  failed: ['danger', X],
  unknown: ['warning', CircleHelp],
  cancelled: ['neutral', Ban],
  stopped: ['neutral', Ban],
  skipped: ['neutral', SkipForward],
  undone: ['neutral', Undo2],
} satisfies Record<string, [Tone, LucideIcon]>;

/** The status of a run, a span or a receipt. */
export type Status = keyof typeof STATUSES;

export function StatusIcon({ status }: { status: Status }): ReactNode {
  const [tone, Icon] = STATUSES[status];
  return <Icon className={`status-icon ${tone} ${status}`} role="img" aria-label={status} aria-hidden={false} />;
}

export function StatusBadge({ status }: { status: Status }): ReactNode {
  const [tone, Icon] = STATUSES[status];
  return (
    <span className={`badge ${tone}`}>
      <Icon className={status} />
      {toWords(status)}
    </span>
  );
}
