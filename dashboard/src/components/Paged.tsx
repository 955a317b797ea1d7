import type { UseQueryResult } from "@tanstack/react-query";
import { useRef, type ReactNode } from "react";
import { Pager } from "./Pager";
import { Loaded, Loading } from "./States";

interface Props<T> {
  pages: {
    query: UseQueryResult<{ items: T[]; total?: number }>;
    emptied: boolean;
    start: number;
    back?: () => void;
    forward?: () => void;
  };
  /** For a list whose pages do not carry it. */
  total?: number;
  empty: ReactNode;
  children: (items: T[]) => ReactNode;
}

export function Paged<T>({ pages: { query, emptied, ...place }, total, empty, children }: Props<T>) {
  const top = useRef<HTMLDivElement>(null);
  const showTop = () => {
    top.current?.scrollTo(0, 0);
    top.current?.closest(".card")?.scrollIntoView();
  };
  return (
    <div ref={top} aria-busy={query.isPlaceholderData}>
      <Loaded query={query}>
        {({ items }) => (items.length ? children(items) : emptied || query.isPlaceholderData ? <Loading /> : empty)}
      </Loaded>
      <Pager {...place} shown={query.data?.items.length ?? 0} total={query.data?.total ?? total} onTurn={showTop} />
    </div>
  );
}
