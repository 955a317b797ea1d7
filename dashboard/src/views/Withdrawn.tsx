import { EyeOff, Undo2 } from "lucide-react";
import { usePages } from "../api/paging";
import { useWrite } from "../api/queries";
import { MemoryLink } from "../components/links";
import { Paged } from "../components/Paged";
import { AgentTag, Card, Tag, Time } from "../components/parts";
import { Empty, Failure, Notice } from "../components/States";
import { ForgetButton } from "../detail/Forget";
import { Tally } from "../detail/Withdraw";
import { counted } from "../format";
import { kindOf, textOf } from "../memories";

export function Withdrawn() {
  const pages = usePages("GET withdrawn", {}, 25);
  const restore = useWrite("POST restore");
  const total = pages.query.data?.total;
  const empty = (
    <Empty icon={EyeOff} title="Nothing is withdrawn">
      What a user asks not to have remembered comes here, as does a turn that was edited or regenerated away.
    </Empty>
  );
  return (
    <Card title={total ? counted(total, "memory", "memories") : "Memories"}>
      <Failure error={restore.error} />
      {restore.data && (
        <Notice>
          <Tally verb="Restored" removal={restore.data} />
        </Notice>
      )}
      <Paged pages={pages} empty={empty}>
        {(memories) => (
          <ul className="rows stacked">
            {memories.map((memory) => (
              <li key={memory.id}>
                <MemoryLink memory={{ ...memory, kind: kindOf(memory) }} text={textOf(memory)} />
                <span className="meta">
                  <Tag tone={kindOf(memory)}>{"role" in memory ? `${memory.role} message` : kindOf(memory)}</Tag>
                  <AgentTag agent={memory.agent} />
                  <span>
                    Withdrawn <Time at={memory.withdrawn_at!} />
                  </span>
                  <button
                    type="button"
                    className="link"
                    onClick={() => restore.isPending || restore.mutate({ body: { id: memory.id } })}
                  >
                    <Undo2 size={14} /> Restore
                  </button>
                  <ForgetButton link target={{ id: memory.id }} />
                </span>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
