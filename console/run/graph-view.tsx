// Draws the graph that the server has laid out, with the path that the run took.
import type { ReactNode } from 'react';
import { formatBadge } from '../../src/plot/diagram.js';
import type { PlacedDiagram } from '../../src/plot/lay-out-diagram.js';
import type { Box } from '../../src/plot/place-nodes.js';
import { truncate } from '../../src/text.js';

const MARGIN = 16;
const NOTE_HEIGHT = 15;
/** A large graph shrinks to its panel down to this scale, and scrolls beyond it. */
const MIN_SCALE = 0.7;

const toRectangle = ({ x, y, width, height }: Box) => ({ x: x - width / 2, y: y - height / 2, width, height });

export function GraphView({
  graph: { left, width, height, cards, junctions, routes },
}: {
  graph: PlacedDiagram;
}): ReactNode {
  const [fullWidth, fullHeight] = [width + 2 * MARGIN, height + 2 * MARGIN];
  const path = cards.flatMap(({ name, badge }) => (badge ? `${name} (${formatBadge(badge)})` : []));
  return (
    <div
      className="graph"
      tabIndex={0}
      role="img"
      aria-label={`The graph. The run has reached: ${path.join(', ') || 'nothing yet'}.`}
    >
      <svg
        viewBox={`${left - MARGIN} ${-MARGIN} ${fullWidth} ${fullHeight}`}
        style={{ maxWidth: fullWidth, minWidth: fullWidth * MIN_SCALE, minHeight: fullHeight * MIN_SCALE }}
      >
        {['taken', 'untaken'].map((name) => (
          <marker
            key={name}
            id={name}
            className={name}
            viewBox="0 0 10 10"
            refX={9}
            refY={5}
            markerWidth={9}
            markerHeight={9}
            markerUnits="userSpaceOnUse"
            orient="auto"
          >
            <path d="M0 0L10 5L0 10z" />
          </marker>
        ))}
        {routes.map(({ arrow: { taken, line, label, cause }, path: data, label: box }, index) => (
          <g key={index} className={`route ${line} ${taken ? 'taken' : 'untaken'}`}>
            <path d={data} markerEnd={`url(#${taken ? 'taken' : 'untaken'})`} />
            {label && <rect {...toRectangle(box)} rx={4} />}
            <text x={box.x} y={box.y - box.height / 2 + 14} className="label">
              {truncate(label ?? '', 40)}
            </text>
            <text x={box.x} y={box.y - box.height / 2 + 27} className="small">
              {truncate(cause ?? '', 40)}
            </text>
          </g>
        ))}
        {junctions.map(({ id, kind, passed, box }) => (
          <g key={id} className={`junction ${passed ? 'taken' : 'untaken'}`}>
            <rect {...toRectangle(box)} rx={11} />
            <text x={box.x} y={box.y + 3.5} className="small">
              {kind}
            </text>
          </g>
        ))}
        {cards.map(({ id, kind, caption, name, notes, badge, box }) => (
          <g
            key={id}
            className={`graph-card ${badge?.progress ?? 'unreached'}`}
            transform={`translate(${box.x} ${box.y - box.height / 2})`}
          >
            <rect
              x={-box.width / 2}
              width={box.width}
              height={box.height}
              rx={kind === 'end' || kind === 'failure' ? 22 : 8}
            />
            <text y={18} className="small">
              {caption}
            </text>
            <text y={35} className="name">
              {truncate(name, 40)}
            </text>
            {notes.map((note, index) => (
              <text key={index} y={52 + index * NOTE_HEIGHT} className="note">
                {note}
              </text>
            ))}
            <text y={box.height - 11} className="progress">
              {badge && formatBadge(badge)}
            </text>
          </g>
        ))}
      </svg>
    </div>
  );
}
