// The tabs beside a run's tree.
import { Tabs } from '@base-ui/react/tabs';
import { Database, Download, FileText, ReceiptText } from 'lucide-react';
import type { ReactNode } from 'react';
import type { PlacedDiagram } from '../../src/plot/lay-out-diagram.js';
import type { Receipt } from '../../src/protocol/receipt.js';
import { route } from '../api/fetch-api.js';
import { POLL_MS, useApi } from '../api/queries.js';
import { Message, QueryView } from '../components/query-view.js';
import { ExactText, LongText } from '../components/text.js';
import { Section, Value } from '../components/value.js';
import { navigate, useLocation, withQuery } from '../shell/location.js';
import { GraphView } from './graph-view.js';
import { NodeDetails } from './node-details.js';
import { ReceiptList } from './receipts.js';
import { getShownStatus, isOpen, listLineage, type TreeNode } from './tree-node.js';
import { useSpan } from './use-span.js';

interface PanelProps {
  runId: string;
  root: TreeNode;
  node: TreeNode;
}

const TABS: Record<string, [title: string, Panel: (props: PanelProps) => ReactNode]> = {
  '': ['Details', ({ runId, node }) => <NodeDetails key={node.id} runId={runId} node={node} />],
  state: ['State', StatePanel],
  graph: ['Graph', GraphPanel],
  effects: ['Effects', EffectsPanel],
  files: ['Files', FilesPanel],
};

export function SidePanel(props: PanelProps): ReactNode {
  const { tab = '' } = useLocation().query;
  const showTab = (value: string): void => navigate(withQuery({ tab: value }), { replace: true });
  return (
    <Tabs.Root className="card side-panel" value={Object.hasOwn(TABS, tab) ? tab : ''} onValueChange={showTab}>
      <Tabs.List className="tabs" aria-label="About the run" activateOnFocus>
        {Object.entries(TABS).map(([value, [title]]) => (
          <Tabs.Tab key={value} value={value}>
            {title}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      {Object.entries(TABS).map(([value, [, Panel]]) => (
        <Tabs.Panel key={value} value={value} className="tab-panel">
          <Panel {...props} />
        </Tabs.Panel>
      ))}
    </Tabs.Root>
  );
}

/** The state of the step that the selection is in. For the run itself, it is that of the latest step. */
function StatePanel({ runId, root, node }: PanelProps): ReactNode {
  const isStep = ({ kind }: TreeNode): boolean => kind === 'step';
  const step =
    listLineage(node).find(isStep) ?? root.children.findLast((child) => isStep(child) && child.caption !== 'receive');
  const query = useSpan(runId, step?.span, step);
  const none = (
    <Message icon={Database} title="No state to show">
      {step ? `The step “${step.name}” has not recorded the state.` : 'Only the steps of a flow have a state.'}
    </Message>
  );
  if (!step?.span) return none;
  return (
    <QueryView query={query} notFound={none}>
      {(content) =>
        content.kind === 'step' && (
          <Section title={`State ${isOpen(step) ? 'in' : 'after'} the step “${step.name}”`}>
            <div className="panel">
              <Value value={content.state} />
            </div>
            <p className="hint">
              {content.written.length > 0 ? `It wrote ${content.written.join(', ')}.` : 'It has written nothing.'}{' '}
              Select another step to see the state after that one.
            </p>
          </Section>
        )
      }
    </QueryView>
  );
}

function GraphPanel({ runId, root }: PanelProps): ReactNode {
  // The server reads all of the run's events for a graph, so it is asked again only when the top level has changed.
  const version = `${root.status} ${root.children.map(getShownStatus).join()}`;
  const query = useApi<PlacedDiagram>(route`/runs/${runId}/graph`, { version });
  return <QueryView query={query}>{(graph) => <GraphView graph={graph} />}</QueryView>;
}

const whileOpen = (root: TreeNode) => ({ version: root.status, ...(isOpen(root) && { refetchInterval: 2 * POLL_MS }) });

function EffectsPanel({ runId, root }: PanelProps): ReactNode {
  return (
    <QueryView query={useApi<Receipt[]>(route`/runs/${runId}/receipts`, whileOpen(root))}>
      {(receipts) =>
        receipts.length > 0 ? (
          <ReceiptList receipts={receipts} />
        ) : (
          <Message icon={ReceiptText} title="No effects">
            Each call that changes something outside the run leaves its receipt here.
          </Message>
        )
      }
    </QueryView>
  );
}

function download(path: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: path.split('/').at(-1) }).click();
  URL.revokeObjectURL(href);
}

function FilesPanel({ runId, root }: PanelProps): ReactNode {
  return (
    <QueryView query={useApi<Record<string, string>>(route`/runs/${runId}/files`, whileOpen(root))}>
      {(files) =>
        Object.keys(files).length === 0 ? (
          <Message icon={FileText} title="No files">
            A task with an output file saves its answer here.
          </Message>
        ) : (
          Object.entries(files).map(([path, text], index) => (
            <details key={path} className="file" open={index === 0}>
              <summary>
                <ExactText text={path} />
              </summary>
              <div className="code">
                <LongText text={text} />
              </div>
              <button type="button" className="button small" onClick={() => download(path, text)}>
                <Download /> Download
              </button>
            </details>
          ))
        )
      }
    </QueryView>
  );
}
