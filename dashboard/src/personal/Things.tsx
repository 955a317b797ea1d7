/** The facts about the user. */

import { usePages } from "../api/paging";
import { useWrite } from "../api/queries";
import type { FactEntry } from "../api/schema";
import { holds } from "../components/Facts";
import { Paged } from "../components/Paged";
import { Card, Prose, Tag, Time } from "../components/parts";
import { Empty, Failure } from "../components/States";
import { draftName } from "../detail/drafts";
import { ForgetButton } from "../detail/Forget";
import { shorten } from "../format";
import { EditButton, Editor } from "../forms/Editor";
import { RouteInput } from "../forms/RouteInput";
import { useRoute } from "../route";
import { PLAIN } from "./words";

export function Things() {
  const { q } = useRoute();
  const pages = usePages("GET facts/all", { contains: q }, 50);
  const empty = q ? <Empty title="Nothing matches" /> : <Empty title="It has noted nothing about you" />;
  return (
    <Card title="What it has noted" aside={<RouteInput field="q" aria-label="Search" placeholder="Search" />}>
      <Paged pages={pages} empty={empty}>
        {(entries) => {
          const past = entries.filter(({ state }) => !holds(state));
          return (
            <>
              <List entries={entries.filter(({ state }) => holds(state))} />
              {past.length > 0 && <h3 className="divider">No longer true, or no longer used</h3>}
              <List entries={past} />
            </>
          );
        }}
      </Paged>
    </Card>
  );
}

function List({ entries }: { entries: FactEntry[] }) {
  return (
    <ul className="rows stacked">
      {entries.map((entry) => (
        // By line, so that the row and the focus in it outlast a correction.
        <Thing key={entry.state === "current" ? `${entry.fact.line} ${entry.fact.agent}` : entry.fact.id} {...entry} />
      ))}
    </ul>
  );
}

function Thing({ fact, state }: FactEntry) {
  const correct = useWrite("POST facts/correct");
  const retract = useWrite("POST facts/retract");
  const { id, text, quote, pinned, at, until, learned_at } = fact;
  const draft = state === "current" ? draftName(fact) : `${draftName(fact)} ${id}`;
  return (
    <li aria-label={shorten(text, 60)}>
      <div className={holds(state) ? "name" : undefined}>
        <Prose text={text} />
      </div>
      {quote && (
        <p className="muted">
          You said: <q dir="auto">{quote}</q>
        </p>
      )}
      <span className="meta">
        {pinned && holds(state) && <Tag tone="fact">{PLAIN.pinned}</Tag>}
        {state === "withdrawn" && <Tag>Set aside</Tag>}
        <span>
          {state === "planned" ? "True from" : state === "ended" ? "Until" : "Noted on"}{" "}
          <Time at={state === "planned" ? at : state === "ended" ? until! : learned_at} to="day" />
        </span>
      </span>
      <div className="actions">
        {holds(state) && (
          <>
            <EditButton name={draft} initial={{ text }}>
              Correct
            </EditButton>
            <button type="button" onClick={() => retract.mutate({ body: { id } })}>
              No longer true
            </button>
          </>
        )}
        <ForgetButton target={{ id }} />
      </div>
      <Failure error={retract.error} />
      <Editor
        name={draft}
        fields={[{ name: "text", label: "What should it say?", rows: 2, required: true }]}
        save={(values) => correct.mutateAsync({ body: { id, text: values.text ?? "" } })}
      />
    </li>
  );
}
