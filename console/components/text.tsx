// Shows text from users, models and tools as text, and nothing else.
import { memo, type ReactNode, useState } from 'react';
import ReactMarkdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { formatCount, truncate } from '../../src/text.js';
import { splitHidden } from './hidden-characters.js';

const MAX_SHOWN_CHARACTERS = 20_000;

/** The whole text, with its hidden characters spelt out. It cannot reorder the text around it. */
export const ExactText = memo(function ExactText({ text }: { text: string }): ReactNode {
  return (
    <bdi className="exact">
      {splitHidden(text).map((piece, index) =>
        piece.isHidden ? (
          <mark key={index} title="Characters that would otherwise be invisible">
            {piece.text}
          </mark>
        ) : (
          piece.text
        ),
      )}
    </bdi>
  );
});

/** Like `ExactText`, but a very long text is cut until the reader asks for it. It is not for what someone approves. */
export function LongText({ text }: { text: string }): ReactNode {
  const [isWhole, setWhole] = useState(false);
  if (isWhole || text.length <= MAX_SHOWN_CHARACTERS) return <ExactText text={text} />;
  return (
    <>
      <ExactText text={truncate(text, MAX_SHOWN_CHARACTERS)} />{' '}
      <button type="button" className="button small" onClick={() => setWhole(true)}>
        Show all {formatCount(text.length, 'character')}
      </button>
    </>
  );
}

/** Loading an image would tell its host whatever a model has put into the address. */
const MARKDOWN_COMPONENTS: Components = {
  img: ({ alt }) => <span className="tag">Image not loaded{alt && `: ${alt}`}</span>,
  a: ({ href = '', children }) =>
    /^(https?:\/\/|mailto:)/i.test(href) ? (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    ) : (
      children
    ),
  input: ({ checked }) => (checked ? '☑' : '☐'),
};

/** Each level of a quote or a list costs the parser time and stack. */
const DEEP_NESTING = /^[ \t>*+\-\d.)]{200}/m;

/** HTML in the text is shown as it was written. */
export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  if (text.length > MAX_SHOWN_CHARACTERS || DEEP_NESTING.test(text)) return <LongText text={text} />;
  return (
    <div className="markdown" dir="auto">
      <ReactMarkdown remarkPlugins={[remarkGfm]} components={MARKDOWN_COMPONENTS}>
        {text}
      </ReactMarkdown>
    </div>
  );
});
