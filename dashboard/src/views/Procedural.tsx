import { ListChecks } from "lucide-react";
import { usePages } from "../api/queries";
import type { Procedure } from "../api/types";
import { Paged } from "../components/Paged";
import { Card, MemoryLink, Tag, Time } from "../components/parts";
import { Empty } from "../components/States";
import { Steps } from "../components/Steps";
import { counted } from "../format";

export function NoProcedures() {
  return (
    <Empty icon={ListChecks} title="No procedures yet">
      Store how to do a task with <code>save_procedure</code>.
    </Empty>
  );
}

export function Procedural() {
  const pages = usePages<Procedure>("procedures", {}, 20);
  const total = pages.query.data?.total;
  return (
    <Card title={total ? counted(total, "procedure") : "Procedures"}>
      <Paged pages={pages} empty={<NoProcedures />}>
        {(procedures) =>
          procedures.map((procedure) => (
            <article key={procedure.id} className="recipe">
              <header>
                <h3>
                  <MemoryLink id={procedure.id} text={procedure.name} />
                </h3>
                <span className="meta">
                  {procedure.topic && <Tag>{procedure.topic}</Tag>}
                  <Tag tone="procedure">version {procedure.version}</Tag>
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
