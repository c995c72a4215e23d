// The entry point of `evercrew plot`: builds the diagram of a flow or crew and renders it as Mermaid, SVG or HTML.

import type { CatalogueEntry } from '../define/compile/catalogue.js';
import { planCrew } from '../define/compile/plan-crew.js';
import { planFlow } from '../define/compile/plan-flow.js';
import { listStepChildren } from '../define/steps/step-targets.js';
import { EvercrewError } from '../errors.js';
import type { RunEvent } from '../protocol/run-events.js';
import { quoteNames } from '../text.js';
import { buildCrewDiagram } from './crew-diagram.js';
import type { Diagram } from './diagram.js';
import { buildFlowDiagram } from './flow-diagram.js';
import { renderHtml } from './render-html.js';
import { renderMermaid } from './render-mermaid.js';
import { renderSvg } from './render-svg.js';
import { buildRunTrail } from './run-trail.js';

const PLOT_FORMATS = ['mermaid', 'svg', 'html'] as const;

export interface PlotOptions {
  format: (typeof PLOT_FORMATS)[number];
  /** The events of one run of this flow or crew. The diagram highlights that run's trail. */
  events?: readonly RunEvent[];
}

/** A flow or crew, and the event sources under which it runs, such as `quote/draft`. */
interface PlottedEntry {
  entry: CatalogueEntry;
  sources: string[];
}

/** The HTML format also draws the crews and flows that a flow uses. */
export function plotEntry(entry: CatalogueEntry, { format, events }: PlotOptions): string {
  if (!PLOT_FORMATS.includes(format)) {
    throw new EvercrewError(
      'bad_format',
      `Cannot plot as ${quoteNames([format])}. The formats are ${quoteNames(PLOT_FORMATS)}.`,
    );
  }
  const { name } = entry.plan;
  const runName = events?.find((event) => event.type === 'run.started')?.payload.name ?? name;
  if (runName !== name) {
    throw new EvercrewError(
      'wrong_run',
      `That is a run of "${runName}", not of "${name}". Plot "${runName}" to see its trail.`,
    );
  }
  const buildDiagram = ({ entry, sources }: PlottedEntry): Diagram => {
    const trail = events && buildRunTrail(events, sources);
    return entry.kind === 'flow'
      ? buildFlowDiagram(entry.definition, entry.plan, trail)
      : buildCrewDiagram(entry.definition, entry.plan, trail);
  };
  if (format === 'html') return renderHtml([...collectEntries(entry, name, new Map()).values()].map(buildDiagram));
  const diagram = buildDiagram({ entry, sources: [name] });
  return format === 'svg' ? renderSvg(diagram) : renderMermaid(diagram);
}

/** Collects an entry and, recursively, the crews and flows that its steps run, by name. */
function collectEntries(
  entry: CatalogueEntry,
  source: string,
  collected: Map<string, PlottedEntry>,
): Map<string, PlottedEntry> {
  collected.set(entry.plan.name, { entry, sources: [...(collected.get(entry.plan.name)?.sources ?? []), source] });
  for (const step of entry.kind === 'flow' ? entry.definition.steps : []) {
    const stepSource = `${source}/${step.name}`;
    for (const definition of listStepChildren(step)) {
      const child: CatalogueEntry =
        'steps' in definition
          ? { kind: 'flow', definition, plan: planFlow(definition) }
          : { kind: 'crew', definition, plan: planCrew(definition) };
      collectEntries(child, stepSource, collected);
    }
  }
  return collected;
}
