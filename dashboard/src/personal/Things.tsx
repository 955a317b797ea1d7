/** The facts about the user. */

import { usePages } from "../api/paging";
import { useWrite } from "../api/queries";
import type { FactEntry } from "../api/schema";
import { useViewing } from "../api/viewing";
import { holds, neverHeld } from "../components/Facts";
import { Paged } from "../components/Paged";
import { Card, Prose, Tag, Time } from "../components/parts";
import { Empty } from "../components/States";
import { draftName } from "../detail/drafts";
import { ForgetButton } from "../detail/Forget";
import { RetractButton } from "../detail/Retract";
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

function When({ fact, state }: Pick<FactEntry, "fact" | "state">) {
  const dated = (label: string, at: string | null) =>
    at && (
      <span>
        {label} <Time at={at} to="day" />
      </span>
    );
  if (state === "ended") return neverHeld(fact) ? <span>Never took effect</span> : dated("Until", fact.until);
  return (
    <>
      {state === "planned" ? dated("True from", fact.at) : dated("Noted on", fact.learned_at)}
      {holds(state) && dated("True until", fact.until)}
    </>
  );
}

function Thing({ fact, state }: FactEntry) {
  const correct = useWrite("POST facts/correct");
  const { scope } = useViewing();
  const { id, text, quote, pinned } = fact;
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
        <When fact={fact} state={state} />
      </span>
      <div className="actions">
        {holds(state) && (
          <>
            <EditButton name={draft} of={id} initial={{ text }}>
              Correct
            </EditButton>
            <RetractButton fact={fact} />
          </>
        )}
        <ForgetButton target={{ id }} />
      </div>
      <Editor
        name={draft}
        fields={[{ name: "text", label: "What should it say?", rows: 2, required: true }]}
        note={scope.agent && !fact.agent ? "Your other assistants will keep the old wording." : undefined}
        save={(values) => correct.mutateAsync({ body: { id, text: values.text ?? "" } })}
      />
    </li>
  );
}
