/** What stands in for data that is loading, missing or unreachable. */

import type { UseQueryResult } from "@tanstack/react-query";
import { Inbox, Info, TriangleAlert, type LucideIcon } from "lucide-react";
import { use, type ReactNode } from "react";
import { Words } from "../words";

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

export function Notice({
  warn = false,
  action,
  children,
}: {
  warn?: boolean;
  action?: ReactNode;
  children: ReactNode;
}) {
  return (
    <div className={`notice ${warn ? "warn" : ""}`} role="status">
      {warn ? <TriangleAlert size={16} /> : <Info size={16} />}
      <p>{children}</p>
      {action}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error | null; retry?: () => void }) {
  const { explain } = use(Words);
  if (!error) return null;
  return (
    <div className="notice failure" role="alert">
      <TriangleAlert size={16} />
      <p>{explain(error)}</p>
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
