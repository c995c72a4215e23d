import { CircleAlert } from 'lucide-react';
import { Component, type ReactNode } from 'react';
import { Message } from './query-view.js';

interface Props {
  /** The error is forgotten when this changes. */
  resetKey: string;
  children: ReactNode;
}

/** Keeps a fault in one view from leaving the whole page blank. */
export class ErrorBoundary extends Component<Props, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override componentDidUpdate({ resetKey }: Props): void {
    if (this.state.error && resetKey !== this.props.resetKey) this.setState({ error: undefined });
  }

  override render(): ReactNode {
    const { error } = this.state;
    if (!error) return this.props.children;
    return (
      <Message icon={CircleAlert} title="This page could not be shown">
        {error.message}
      </Message>
    );
  }
}
