import { useEffect, type ComponentProps } from "react";
import { go, useRoute, type Route } from "../route";
import { useFollowing } from "./useFollowing";

const PAUSE_MS = 200;

/** A filter whose value is in the address. Typing it takes one step of the history, and leads to the first page. */
export function RouteInput({ field, ...attributes }: { field: keyof Route } & ComponentProps<"input">) {
  const applied = useRoute()[field] ?? "";
  const [typed, setTyped] = useFollowing(applied);
  useEffect(() => {
    if (typed === applied) return;
    const timer = setTimeout(() => go({ [field]: typed, page: undefined }, { replace: applied !== "" }), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [field, typed, applied]);
  return (
    <input
      type="search"
      maxLength={500}
      {...attributes}
      value={typed}
      onChange={(event) => setTyped(event.target.value)}
    />
  );
}
