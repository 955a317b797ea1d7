/** One page of a conversation, at the place that the address names. */

import { ChevronDown, ChevronUp } from "lucide-react";
import { useEffect, useRef, type ReactNode } from "react";
import { useRead } from "../api/queries";
import type { Message } from "../api/schema";
import { Empty, Loaded, Notice } from "../components/States";
import { go, useRoute, type Route } from "../route";
import { Bubble } from "./Bubble";

export const NO_PLACE = { message: undefined, at: undefined, before: undefined, after: undefined };

const LOST = {
  forgotten: "That message has been forgotten.",
  missing: "That message cannot be found here.",
};

export function useTranscript() {
  const { session, message, at, before, after } = useRoute();
  const enabled = Boolean(session || message);
  return useRead("GET transcript", { session, around: message, at, before, after, limit: 50 }, { enabled });
}

/** `under` gives what goes under a message. */
export function Transcript({ under }: { under: (message: Message) => ReactNode }) {
  const route = useRoute();
  const query = useTranscript();
  const top = useRef<HTMLDivElement>(null);
  const turned = !query.isPlaceholderData && query.isSuccess && (route.before ?? route.after);
  useEffect(() => {
    if (!turned) return;
    top.current!.scrollIntoView({ block: route.before ? "end" : "start" });
    top.current!.focus({ preventScroll: true });
  }, [turned, route.before]);
  useEffect(() => {
    if (route.message) return;
    // On a phone it takes the place of a list that may have been scrolled, and that had the focus.
    top.current!.previousElementSibling?.scrollIntoView({ block: "nearest" });
    top.current!.scrollTo(0, 0);
    top.current!.focus({ preventScroll: true });
  }, [route.session]);
  return (
    <div
      ref={top}
      className="bubbles"
      role="group"
      aria-label="Messages"
      tabIndex={-1}
      aria-busy={query.isPlaceholderData}
    >
      <Loaded query={query}>
        {({ session, messages, older, newer, anchor }) => {
          const turn = (place: Route) => go({ ...NO_PLACE, session: session ?? undefined, ...place });
          return (
            <>
              {anchor && anchor !== "found" && <Notice warn>{LOST[anchor]}</Notice>}
              {older && (
                <button type="button" onClick={() => turn({ before: older })}>
                  <ChevronUp size={15} /> Earlier messages
                </button>
              )}
              {messages.map((message) => (
                <Bubble key={message.id} message={message} sought={message.id === route.message}>
                  {under(message)}
                </Bubble>
              ))}
              {!messages.length && !older && !newer && <Empty title="No messages are kept here" />}
              {newer && (
                <button type="button" onClick={() => turn({ after: newer })}>
                  <ChevronDown size={15} /> Later messages
                </button>
              )}
            </>
          );
        }}
      </Loaded>
    </div>
  );
}
