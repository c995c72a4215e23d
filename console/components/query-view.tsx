// The loading, error and empty states that every view shares.
import type { UseQueryResult } from '@tanstack/react-query';
import { CircleAlert, type LucideIcon, SearchX, WifiOff } from 'lucide-react';
import type { ReactNode } from 'react';
import { ApiError } from '../api/fetch-api.js';
import { Alert } from './alert.js';

interface MessageProps {
  icon: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Message({ icon: Icon, title, action, children }: MessageProps): ReactNode {
  return (
    <div className="message">
      <Icon />
      <h2>{title}</h2>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

interface QueryViewProps<Value> {
  query: UseQueryResult<Value>;
  /** Stands for the server's answer that there is no such thing. */
  notFound?: ReactNode;
  children: (value: Value) => ReactNode;
}

/** Keeps showing what it has when a refresh fails. */
export function QueryView<Value>({ query, notFound, children }: QueryViewProps<Value>): ReactNode {
  const { data, error, refetch } = query;
  const status = error instanceof ApiError ? error.status : undefined;
  if (data !== undefined)
    return (
      <>
        {error && status !== 0 && <Alert tone="warning">This may be out of date. {error.message}</Alert>}
        {children(data)}
      </>
    );
  if (!error) return <Loading />;
  if (status === 404)
    return (
      notFound ?? (
        <Message icon={SearchX} title="Not found">
          {error.message}
        </Message>
      )
    );
  const retry = (
    <button type="button" className="button" onClick={() => void refetch()}>
      Try again
    </button>
  );
  return (
    <Message icon={status === 0 ? WifiOff : CircleAlert} title="This could not be loaded" action={retry}>
      {error.message}
    </Message>
  );
}
