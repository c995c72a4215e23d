// The position after a page of runs. Temporal lists open runs by their start and then ended runs by their end, newest
// first. Its own page tokens would not do, because a page is filtered here and may end anywhere in one of the server's.
import { z } from 'zod';
import { EvercrewError } from '../errors.js';

/** `time` is in milliseconds, and the server's times are finer, so `ids` names the listed runs of that millisecond. */
const cursorSchema = z.object({ isOpen: z.boolean(), time: z.int().min(0).max(8e15), ids: z.array(z.string()) });
type ListCursor = z.infer<typeof cursorSchema>;

interface ListedRun {
  id: string;
  startedAt: string;
  endedAt?: string;
}

const getSortTime = ({ startedAt, endedAt }: ListedRun): number => Date.parse(endedAt ?? startedAt);

export function formatCursor(page: ListedRun[], earlier: ListCursor | undefined): string {
  const last = page.at(-1) as ListedRun;
  const time = getSortTime(last);
  const ids = [
    ...(earlier?.time === time ? earlier.ids : []),
    ...page.filter((run) => getSortTime(run) === time).map(({ id }) => id),
  ];
  return Buffer.from(JSON.stringify({ isOpen: !last.endedAt, time, ids } satisfies ListCursor)).toString('base64url');
}

export function parseCursor(text: string): ListCursor {
  try {
    return cursorSchema.parse(JSON.parse(Buffer.from(text, 'base64url').toString()));
  } catch (cause) {
    throw new EvercrewError('bad_cursor', 'The cursor is not the "next" of a page of runs.', { cause });
  }
}

export function formatCursorFilter({ isOpen, time }: ListCursor): string {
  const limit = `'${new Date(time + 1).toISOString()}'`;
  return isOpen
    ? `(ExecutionStatus != 'Running' OR StartTime < ${limit})`
    : `ExecutionStatus != 'Running' AND CloseTime < ${limit}`;
}
