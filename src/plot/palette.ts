import type { CardKind, CardProgress } from './diagram.js';

/** Colour only repeats what a card's caption says, so a diagram is readable in greyscale too. */
export const KIND_COLOURS: Record<CardKind, { ink: string; fill: string }> = {
  code: { ink: '#475569', fill: '#f8fafc' },
  router: { ink: '#a16207', fill: '#fefce8' },
  crew: { ink: '#6d28d9', fill: '#f5f3ff' },
  task: { ink: '#6d28d9', fill: '#f5f3ff' },
  agent: { ink: '#a21caf', fill: '#fdf4ff' },
  flow: { ink: '#4338ca', fill: '#eef2ff' },
  action: { ink: '#0369a1', fill: '#f0f9ff' },
  humanFeedback: { ink: '#be185d', fill: '#fdf2f8' },
  receive: { ink: '#0f766e', fill: '#f0fdfa' },
  sleep: { ink: '#57534e', fill: '#f5f5f4' },
  end: { ink: '#15803d', fill: '#f0fdf4' },
  failure: { ink: '#b91c1c', fill: '#fef2f2' },
  budget: { ink: '#c2410c', fill: '#fff7ed' },
};

export const PROGRESS_COLOURS: Record<CardProgress, string> = {
  done: '#1d4ed8',
  running: '#0e7490',
  waiting: '#b45309',
  diverted: '#6b21a8',
  failed: '#b91c1c',
  skipped: '#64748b',
  stopped: '#64748b',
};

export const LINE_COLOURS = { plain: '#64748b', order: '#94a3b8', detour: '#c2410c', taken: '#1d4ed8' };
