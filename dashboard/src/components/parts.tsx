/** Small pieces that every view uses. */

import { useId, useState, type ReactNode } from "react";
import type { Kind } from "../api/types";
import { number, shorten, TIMES } from "../format";
import { href, useRoute } from "../route";

export function Time({ at, to = "minute" }: { at: string; to?: keyof typeof TIMES }) {
  return (
    <time dateTime={at} title={at}>
      {TIMES[to].format(new Date(at))}
    </time>
  );
}

/** Stored text, of which a long one shows only its start until asked: a message can hold a million characters. */
export function Prose({ text, most = 2000, code = false }: { text: string; most?: number; code?: boolean }) {
  const [whole, setWhole] = useState(false);
  const start = shorten(text, most);
  const Tag = code ? "pre" : "p";
  return (
    <>
      <Tag className="prose" dir="auto">
        {whole ? text : start}
      </Tag>
      {start !== text && (
        <button type="button" className="link" onClick={() => setWhole(!whole)}>
          {whole ? "Show less" : `Show all ${number(text.length)} characters`}
        </button>
      )}
    </>
  );
}

export function Tag({ tone, title, children }: { tone?: Kind | "warn"; title?: string; children: ReactNode }) {
  return (
    <bdi className={`tag ${tone ?? ""}`} title={title}>
      {children}
    </bdi>
  );
}

/** The start of a memory's text, as a link that opens its details. It makes the whole of its row clickable. */
export function MemoryLink({ id, text, most = 400 }: { id: string; text: string; most?: number }) {
  const route = useRoute();
  return (
    <a className="prose opens" dir="auto" href={href({ ...route, open: id })}>
      {shorten(text.trim(), most) || "(no text)"}
    </a>
  );
}

export function TokenMeter({ used, budget }: { used: number; budget: number }) {
  return (
    <div className="meter">
      <div role="meter" aria-label="Tokens used" aria-valuenow={used} aria-valuemin={0} aria-valuemax={budget}>
        <span style={{ width: `${budget ? Math.min(100, (100 * used) / budget) : 0}%` }} />
      </div>
      <span>
        {number(used)} of {number(budget)} tokens
      </span>
    </div>
  );
}

interface CardProps {
  title: ReactNode;
  aside?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Card({ title, aside, className = "", children }: CardProps) {
  const id = useId();
  return (
    <section className={`card ${className}`} aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {aside && <div className="aside">{aside}</div>}
      </header>
      {children}
    </section>
  );
}

/** The first of `names` is the tab on show until another is chosen. */
export function Tabs({ names }: { names: Record<string, string> }) {
  const route = useRoute();
  const current = route.tab && Object.hasOwn(names, route.tab) ? route.tab : Object.keys(names)[0];
  return (
    <nav className="tabs" aria-label="Parts of this layer">
      {Object.entries(names).map(([tab, label]) => (
        <a key={tab} href={href({ ...route, tab })} aria-current={tab === current ? "page" : undefined}>
          {label}
        </a>
      ))}
    </nav>
  );
}
