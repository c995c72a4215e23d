// The diagram of one run, for a client that draws it itself.
import type { CatalogueEntry } from '../define/compile/catalogue.js';
import type { RunEvent } from '../protocol/run-events.js';
import type { Plan } from '../protocol/run-types.js';
import { buildCrewDiagram } from './crew-diagram.js';
import { buildFlowDiagram } from './flow-diagram.js';
import { layOutDiagram, type PlacedDiagram } from './lay-out-diagram.js';
import { shortenForCard } from './measure-text.js';
import { buildRunTrail } from './run-trail.js';

/** A deploy may have changed or removed `deployed` since the run froze its `plan`. */
export function layOutRun(plan: Plan, deployed: CatalogueEntry | undefined, events: RunEvent[]): PlacedDiagram {
  const trail = buildRunTrail(events, [plan.name]);
  const placed = layOutDiagram(
    plan.kind === 'flow'
      ? buildFlowDiagram(deployed?.kind === 'flow' ? deployed.definition : undefined, plan, trail)
      : buildCrewDiagram(deployed?.kind === 'crew' ? deployed.definition : undefined, plan, trail),
  );
  return { ...placed, cards: placed.cards.map((card) => ({ ...card, notes: card.notes.map(shortenForCard) })) };
}
