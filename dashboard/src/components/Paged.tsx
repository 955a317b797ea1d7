import type { UseQueryResult } from "@tanstack/react-query";
import { ChevronLeft, ChevronRight } from "lucide-react";
import { useRef, type ReactNode } from "react";
import { number } from "../format";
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

export function Paged<T>({ pages: { query, emptied, start, back, forward }, total, empty, children }: Props<T>) {
  const top = useRef<HTMLDivElement>(null);
  const shown = query.data?.items.length ?? 0;
  const all = query.data?.total ?? total;
  const turn = (move?: () => void) => {
    if (!move) return;
    move();
    top.current?.scrollTo(0, 0);
    top.current?.closest(".card")?.scrollIntoView();
  };
  return (
    <div ref={top} aria-busy={query.isPlaceholderData}>
      <Loaded query={query}>
        {({ items }) => (items.length ? children(items) : emptied || query.isPlaceholderData ? <Loading /> : empty)}
      </Loaded>
      {(back || forward) && (
        <nav className="pager" aria-label="Pages">
          <span>{shown > 0 && `${number(start + 1)}–${number(start + shown)}${all ? ` of ${number(all)}` : ""}`}</span>
          {/* Not `disabled`, which would drop the keyboard's focus on reaching the last page. */}
          <button type="button" aria-disabled={!back} onClick={() => turn(back)}>
            <ChevronLeft size={15} /> Previous
          </button>
          <button type="button" aria-disabled={!forward} onClick={() => turn(forward)}>
            Next <ChevronRight size={15} />
          </button>
        </nav>
      )}
    </div>
  );
}
