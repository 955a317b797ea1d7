import { Pencil } from "lucide-react";
import { usePages } from "../api/paging";
import { useRead, useWrite } from "../api/queries";
import type { Procedure } from "../api/schema";
import { MemoryLink } from "../components/links";
import { Paged } from "../components/Paged";
import { AgentTag, Prose, Tag, Time } from "../components/parts";
import { Failure } from "../components/States";
import { Steps } from "../components/Steps";
import { EditButton, Editor } from "../forms/Editor";
import { PROCEDURE, procedureIn, valuesOf } from "../forms/procedure";
import { go } from "../route";
import { Actions } from "./Actions";
import { draftName } from "./drafts";
import { Properties } from "./Properties";

export function ProcedureDetail({ procedure }: { procedure: Procedure }) {
  const { id, name, version, description, topic, steps, script, at, withdrawn_at } = procedure;
  const latest = useRead("GET procedure", { name }, { enabled: !withdrawn_at }).data;
  const isEarlier = latest && latest.version > version;
  const show = (stored: Procedure) => go({ open: stored.id }, { replace: true });
  const edit = useWrite("POST procedures/edit", show);
  const revert = useWrite("POST procedures/edit", show);
  return (
    <>
      <div className="statement">
        <Prose text={name} />
      </div>
      <Steps procedure={procedure} />
      <Actions memory={procedure}>
        {isEarlier ? (
          <button
            type="button"
            onClick={() => revert.mutate({ body: { id: latest.id, description, topic, steps, script } })}
          >
            Make this the latest version
          </button>
        ) : (
          !withdrawn_at && (
            <EditButton name={draftName(procedure)} of={id} initial={valuesOf(procedure)}>
              <Pencil size={15} /> Edit
            </EditButton>
          )
        )}
      </Actions>
      <Failure error={revert.error} />
      <Editor
        name={draftName(procedure)}
        fields={PROCEDURE}
        note="The earlier versions are kept."
        save={(values) => edit.mutateAsync({ body: { ...procedureIn(values, procedure), id } })}
      />
      <Properties memory={procedure} own={{ Version: version, Topic: topic, Saved: <Time at={at} /> }} />
      {!withdrawn_at && <Versions name={name} shown={id} latest={latest?.id} />}
    </>
  );
}

function Versions({ name, shown, latest }: { name: string; shown: string; latest?: string }) {
  return (
    <section aria-label="Versions">
      <h3>Versions</h3>
      <Paged pages={usePages("GET procedure/versions", { name }, 20, { field: "subpage" })} empty={null}>
        {(versions) => (
          <ol className="timeline">
            {versions.map((each) => (
              <li key={each.id} className={each.id === latest ? "current" : undefined} aria-current={each.id === shown}>
                <MemoryLink memory={each} text={`Version ${each.version}`} />
                <span className="meta">
                  <Time at={each.at} />
                  {each.id === latest && <Tag tone="procedure">latest</Tag>}
                  <AgentTag agent={each.agent} />
                </span>
              </li>
            ))}
          </ol>
        )}
      </Paged>
    </section>
  );
}
