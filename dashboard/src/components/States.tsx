/** What stands in for data that is loading, missing or unreachable. */

import type { UseQueryResult } from "@tanstack/react-query";
import { Inbox, TriangleAlert, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";

export function Loading() {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

interface EmptyProps {
  icon?: LucideIcon;
  title: string;
  children?: ReactNode;
}

export function Empty({ icon: Icon = Inbox, title, children }: EmptyProps) {
  return (
    <div className="empty">
      <Icon size={22} />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error | null; retry?: () => void }) {
  if (!error) return null;
  return (
    <div className="notice failure" role="alert">
      <TriangleAlert size={16} />
      <p>{error.message}</p>
      {retry && (
        <button type="button" onClick={() => retry()}>
          Try again
        </button>
      )}
    </div>
  );
}

export function Loaded<T>({ query, children }: { query: UseQueryResult<T>; children: (data: T) => ReactNode }) {
  if (query.isError) return <Failure error={query.error} retry={query.refetch} />;
  return query.isPending ? <Loading /> : children(query.data);
}
