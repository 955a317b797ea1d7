import { CalendarX, Pencil, Pin, PinOff } from "lucide-react";
import { useRead, useWrite } from "../api/queries";
import type { Fact, FactEntry } from "../api/schema";
import { FactTags, holds, neverHeld, stateOf, StateTag } from "../components/Facts";
import { MemoryLink } from "../components/links";
import { Prose, Tag, Time } from "../components/parts";
import { Failure, Loaded } from "../components/States";
import { EditButton, Editor } from "../forms/Editor";
import { go } from "../route";
import { Actions } from "./Actions";
import { draftName } from "./drafts";
import { Properties } from "./Properties";
import { RetractButton } from "./Retract";

export function FactDetail({ fact, state }: Pick<FactEntry, "fact" | "state">) {
  const { id, pinned } = fact;
  // A correction is a new version with its own id.
  const show = (stored: Fact) => go({ open: stored.id }, { replace: true });
  const correct = useWrite("POST facts/correct", show);
  const pin = useWrite("POST facts/pin");
  const time = (at: string | null) => at && <Time at={at} />;
  const own = {
    Quote: fact.quote && <q dir="auto">{fact.quote}</q>,
    "True from": time(fact.at),
    "True until": neverHeld(fact) ? "Never: it ended before it began" : time(fact.until),
    Happens: fact.happens_at && <Time at={fact.happens_at} to="day" />,
    Learned: time(fact.learned_at),
    Key: fact.key,
    Relations: fact.relations.map((r) => `${r.subject} → ${r.predicate} → ${r.object}`).join("\n"),
  };
  return (
    <>
      <div className="statement">
        <Prose text={fact.text} />
      </div>
      <div className="meta">
        {pinned && <Tag tone="fact">pinned</Tag>}
        <FactTags fact={fact} state={state} />
      </div>
      <Actions memory={fact}>
        {holds(state) && (
          <>
            <button type="button" onClick={() => pin.mutate({ body: { id, pinned: !pinned } })}>
              {pinned ? <PinOff size={15} /> : <Pin size={15} />} {pinned ? "Unpin" : "Pin"}
            </button>
            <EditButton name={draftName(fact)} of={id} initial={{ text: fact.text }}>
              <Pencil size={15} /> Correct
            </EditButton>
            <RetractButton fact={fact} onDone={show}>
              <CalendarX size={15} />
            </RetractButton>
          </>
        )}
      </Actions>
      <Failure error={pin.error} />
      <Editor
        name={draftName(fact)}
        fields={[{ name: "text", label: "Corrected fact", rows: 3, required: true }]}
        note="The old words stay in the history."
        save={({ text = "" }) => correct.mutateAsync({ body: { id, text } })}
      />
      <Properties memory={fact} own={own} />
      {state !== "withdrawn" && <History id={id} />}
    </>
  );
}

function History({ id }: { id: string }) {
  return (
    <section aria-label="History">
      <h3>History</h3>
      <Loaded query={useRead("GET facts/history", { id })}>
        {(versions) => (
          <ol className="timeline">
            {versions.toReversed().map((version) => {
              const state = stateOf(version);
              return (
                <li key={version.id} className={state} aria-current={version.id === id}>
                  <MemoryLink memory={version} text={version.text} />
                  <span className="meta">
                    {state !== "planned" && <Time at={version.at} to="day" />}
                    {state === "current" && <Tag tone="fact">current</Tag>}
                    <StateTag fact={version} state={state} />
                  </span>
                </li>
              );
            })}
          </ol>
        )}
      </Loaded>
    </section>
  );
}
