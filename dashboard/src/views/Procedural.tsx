import { ListChecks, Plus } from "lucide-react";
import { usePages } from "../api/paging";
import { useWrite } from "../api/queries";
import { MemoryLink } from "../components/links";
import { Paged } from "../components/Paged";
import { AgentTag, Card, Tag, Time } from "../components/parts";
import { Empty } from "../components/States";
import { Steps } from "../components/Steps";
import { counted } from "../format";
import { EditButton, Editor } from "../forms/Editor";
import { METADATA, objectIn, type Field } from "../forms/Fields";
import { PROCEDURE, procedureIn } from "../forms/procedure";

const NEW = "new procedure";
const NAME: Field = { name: "name", label: "Name", required: true, hint: "A name that is in use gets a new version." };

export function NoProcedures() {
  return (
    <Empty icon={ListChecks} title="No procedures yet">
      Add one in Procedural, or have your app call <code>save_procedure</code>.
    </Empty>
  );
}

export function Procedural() {
  const pages = usePages("GET procedures", {}, 20);
  const save = useWrite("POST procedures");
  const total = pages.query.data?.total;
  return (
    <Card
      title={total ? counted(total, "procedure") : "Procedures"}
      aside={
        <EditButton name={NEW}>
          <Plus size={15} /> Add a procedure
        </EditButton>
      }
    >
      <Editor
        name={NEW}
        fields={[NAME, ...PROCEDURE, METADATA]}
        save={({ name = "", metadata, ...values }) =>
          save.mutateAsync({ body: { name, ...procedureIn(values), metadata: objectIn(metadata, "Metadata") } })
        }
      />
      <Paged pages={pages} empty={<NoProcedures />}>
        {(procedures) =>
          procedures.map((procedure) => (
            <article key={procedure.id} className="recipe">
              <header>
                <h3>
                  <MemoryLink memory={procedure} text={procedure.name} />
                </h3>
                <span className="meta">
                  {procedure.topic && <Tag>{procedure.topic}</Tag>}
                  <Tag tone="procedure">version {procedure.version}</Tag>
                  <AgentTag agent={procedure.agent} />
                  <Time at={procedure.at} to="day" />
                </span>
              </header>
              <Steps procedure={procedure} />
            </article>
          ))
        }
      </Paged>
    </Card>
  );
}
