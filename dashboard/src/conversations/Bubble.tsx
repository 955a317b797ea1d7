import { use, useEffect, useRef, type ReactNode } from "react";
import type { Message } from "../api/schema";
import { Prose, Time } from "../components/parts";
import { wordsOf } from "../memories";
import { Words } from "../words";

/** A message in its conversation. The one that was `sought` is brought into sight. `children` go under it. */
export function Bubble({ message, sought, children }: { message: Message; sought?: boolean; children?: ReactNode }) {
  const { speaker } = use(Words);
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!sought) return;
    ref.current!.scrollIntoView({ block: "center" });
    ref.current!.focus({ preventScroll: true });
  }, [sought]);
  return (
    <div
      ref={ref}
      className={`turn ${message.role} ${message.withdrawn_at ? "withdrawn" : ""}`}
      aria-current={sought || undefined}
      tabIndex={sought ? -1 : undefined}
    >
      <Said message={message} />
      <span className="meta">
        <bdi>{speaker(message)}</bdi>
        <Time at={message.at} />
        {children}
      </span>
    </div>
  );
}

function Said({ message }: { message: Message }) {
  const { tools } = use(Words);
  const prose = (text: string) => <Prose text={text || "(no text)"} most={6000} />;
  const isResult = message.role === "tool";
  if (!tools || !(isResult || message.tool_calls.length)) return prose(wordsOf(message));
  return (
    <>
      {!isResult && message.content && prose(message.content)}
      <details>
        <summary>{isResult ? tools.result : tools.call}</summary>
        {prose(wordsOf(isResult ? message : { ...message, content: "" }))}
      </details>
    </>
  );
}
