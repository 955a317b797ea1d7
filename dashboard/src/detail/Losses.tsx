/** All that a removal would take, a page of each sort at a time. */

import { use, useRef, useState, type ReactNode } from "react";
import type { Params } from "../api/endpoints";
import { useRead } from "../api/queries";
import type { PreviewPage } from "../api/schema";
import { stateOf } from "../components/Facts";
import { Pager } from "../components/Pager";
import { Prose, Tag, Time } from "../components/parts";
import { Loaded } from "../components/States";
import { counted, listed } from "../format";
import { textOf } from "../memories";
import { Words, type Sort, type Vocabulary } from "../words";
import { SharedNotice } from "./Reach";

interface Loss {
  text: string;
  about?: ReactNode;
}

/** With no name, it is the whole memory. */
export type Target = Pick<Params<"GET forget/preview">, "id" | "session" | "key">;

const PAGE = 50;

export const usePreview = (target: Target, offset = 0) =>
  useRead("GET forget/preview", { ...target, limit: PAGE, offset });

function lossesIn(preview: PreviewPage, words: Vocabulary): Record<Sort, Loss[]> {
  const day = (at: string) => <Time at={at} to="day" />;
  return {
    // What matters most is first, so that no long list hides it.
    facts: preview.facts.map((fact) => ({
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

export function Losses({ target }: { target: Target }) {
  const words = use(Words);
  return (
    <Loaded query={usePreview(target)}>
      {(first) => {
        const groups = (Object.keys(lossesIn(first, words)) as Sort[])
          .map((sort) => ({
            sort,
            total: first.totals[sort]!,
            title: counted(first.totals[sort]!, ...words.nouns[sort]),
          }))
          .filter(({ total }) => total);
        return (
          <>
            <SharedNotice />
            <p>
              This removes <strong>{listed(groups.map(({ title }) => title)) || "nothing"}</strong>. It cannot be
              undone.
            </p>
            {groups.map((group) => (
              <Group key={group.sort} target={target} {...group} />
            ))}
          </>
        );
      }}
    </Loaded>
  );
}

function Group({ target, sort, total, title }: { target: Target; sort: Sort; total: number; title: string }) {
  const words = use(Words);
  const top = useRef<HTMLElement>(null);
  const [wanted, setStart] = useState(0);
  const start = Math.min(wanted, PAGE * Math.floor((total - 1) / PAGE)); // Some may have gone meanwhile.
  const query = usePreview(target, start);
  return (
    <section ref={top} aria-label={title} className="losses" aria-busy={query.isPlaceholderData}>
      <h3>{title}</h3>
      <Loaded query={query}>
        {(page) => (
          <ul key={start} className="rows stacked">
            {lossesIn(page, words)[sort].map(({ text, about }, place) => (
              <li key={place}>
                <Prose text={text} most={400} />
                <span className="meta">{about}</span>
              </li>
            ))}
          </ul>
        )}
      </Loaded>
      <Pager
        start={start}
        shown={Math.min(PAGE, total - start)}
        total={total}
        back={start ? () => setStart(start - PAGE) : undefined}
        forward={start + PAGE < total ? () => setStart(start + PAGE) : undefined}
        onTurn={() => top.current!.scrollIntoView()}
      />
    </section>
  );
}
