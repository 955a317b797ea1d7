/** All that a removal would take. */

import { use, useState, type ReactNode } from "react";
import type { RemovalPreview } from "../api/schema";
import { stateOf } from "../components/Facts";
import { Prose, Tag, Time } from "../components/parts";
import { counted, listed, number } from "../format";
import { textOf } from "../memories";
import { Words, type Vocabulary } from "../words";
import { SharedNotice } from "./Reach";

interface Loss {
  text: string;
  about?: ReactNode;
}

const AT_ONCE = 100;

function lossesIn(preview: RemovalPreview, words: Vocabulary): Record<keyof RemovalPreview, Loss[]> {
  const day = (at: string) => <Time at={at} to="day" />;
  return {
    // What matters most is first, so that no long list hides it.
    facts: preview.facts
      .toSorted((a, b) => Number(b.pinned) - Number(a.pinned))
      .map((fact) => ({
        text: fact.text,
        about: (
          <>
            {fact.pinned && <Tag tone="warn">{words.pinned}</Tag>}
            {stateOf(fact) === "ended" && <Tag>{fact.superseded_by ? "earlier version" : "no longer true"}</Tag>}
            {day(fact.at)}
          </>
        ),
      })),
    procedures: preview.procedures.map((each) => ({ text: textOf(each), about: <Tag>version {each.version}</Tag> })),
    knowledge: preview.knowledge.map(({ text, at }) => ({ text, about: day(at) })),
    summaries: preview.summaries.map(({ text }) => ({ text })),
    episodes: preview.episodes.map(({ text, at }) => ({ text, about: day(at) })),
    items: preview.items.map(({ namespace, key, value }) => ({
      text: `${[...namespace, key].join(" / ")}: ${JSON.stringify(value)}`,
    })),
    messages: preview.messages.map((message) => ({
      text: textOf(message),
      about: (
        <>
          <bdi>{words.speaker(message)}</bdi>
          <Time at={message.at} />
        </>
      ),
    })),
  };
}

export function Losses({ preview }: { preview: RemovalPreview }) {
  const words = use(Words);
  const groups = Object.entries(lossesIn(preview, words))
    .filter(([, losses]) => losses.length)
    .map(([kind, losses]) => ({
      kind,
      losses,
      title: counted(losses.length, ...words.nouns[kind as keyof RemovalPreview]),
    }));
  return (
    <>
      <SharedNotice />
      <p>
        This removes <strong>{listed(groups.map(({ title }) => title)) || "nothing"}</strong>. It cannot be undone.
      </p>
      {groups.map(({ kind, title, losses }) => (
        <Group key={kind} title={title} losses={losses} />
      ))}
    </>
  );
}

function Group({ title, losses }: { title: string; losses: Loss[] }) {
  const [shown, setShown] = useState(AT_ONCE);
  const left = losses.length - shown;
  return (
    <section aria-label={title} className="losses">
      <h3>{title}</h3>
      <ul className="rows stacked">
        {losses.slice(0, shown).map(({ text, about }, place) => (
          <li key={place}>
            <Prose text={text} most={400} />
            <span className="meta">{about}</span>
          </li>
        ))}
      </ul>
      {left > 0 && (
        <button type="button" className="link" onClick={() => setShown(2 * shown)}>
          {left > shown ? `Show ${number(shown)} more of the other ${number(left)}` : `Show the other ${number(left)}`}
        </button>
      )}
    </section>
  );
}
