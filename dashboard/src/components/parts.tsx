/** Small pieces that every view uses. */

import { use, useId, useState, type ReactNode } from "react";
import { number, shorten } from "../format";
import type { Kind } from "../memories";
import { formatted, Zone, type Precision } from "../time";

export function Time({ at, to = "minute" }: { at: string; to?: Precision }) {
  const zone = use(Zone);
  return (
    <time dateTime={at} title={formatted(at, "minute", zone)}>
      {formatted(at, to, zone)}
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

export function AgentTag({ agent }: { agent: string | null }) {
  return agent && <Tag title="The agent that recorded it">agent: {agent}</Tag>;
}

export function Figures({ figures }: { figures: Record<string, string> }) {
  return (
    <dl className="figures">
      {Object.entries(figures).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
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
