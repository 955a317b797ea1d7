/** One page at a time, so that the document stays small however much is stored. The place is in the address. */

import { useEffect } from "react";
import { go, useRoute } from "../route";
import type { Endpoint, Params, Result } from "./endpoints";
import { useRead, useServerRead } from "./queries";

interface Page {
  items: unknown[];
  next: string | number | null;
  total?: number;
}

type Listing = { [E in Endpoint]: Result<E> extends Page ? E : never }[Endpoint];

interface Options {
  /** The parameter that takes `next`, for a list that has cursors. The address then holds those that led here. */
  cursor?: "before" | "after";
  /** The part of the address that holds the place, where two lists are on show. */
  field?: "page" | "subpage";
  /** The list is about no one memory. It must not change between renders. */
  ofServer?: boolean;
}

export function usePages<E extends Listing>(endpoint: E, params: Params<E>, limit: number, options: Options = {}) {
  const { cursor, field = "page", ofServer } = options;
  const written = useRoute()[field];
  const trail = written?.split(" ") ?? [];
  const passed = cursor ? trail.length : Math.max(0, (parseInt(written ?? "") || 1) - 1);
  const place = cursor ? { [cursor]: trail.at(-1) } : { offset: passed * limit };
  const query = (ofServer ? useServerRead : useRead)(endpoint, { ...params, limit, ...place });
  const page = query.isPlaceholderData ? undefined : (query.data as Page | undefined);
  const turnTo = (count: number, replace = false) => {
    const to = cursor ? [...trail, page?.next].slice(0, count).join(" ") : count ? String(count + 1) : undefined;
    go({ [field]: to }, { replace });
  };
  const emptied = passed > 0 && page?.items.length === 0;
  useEffect(() => {
    if (emptied) turnTo(Math.min(passed - 1, Math.floor(Math.max(0, (page.total ?? Infinity) - 1) / limit)), true);
  });
  return {
    query,
    emptied,
    start: passed * limit,
    back: passed ? () => turnTo(passed - 1) : undefined,
    forward: (query.data as Page | undefined)?.next == null ? undefined : () => page && turnTo(passed + 1),
  };
}
