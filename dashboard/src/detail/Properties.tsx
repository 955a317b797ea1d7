import type { ReactNode } from "react";
import { useViewing } from "../api/viewing";
import { Prose, Time } from "../components/parts";
import type { Memory } from "../memories";

/** Those of its `own` that have a value, and then the ones that every memory has. */
export function Properties({ memory, own }: { memory: Memory; own: Record<string, ReactNode> }) {
  const { scope } = useViewing();
  const all = {
    ...own,
    Withdrawn: "withdrawn_at" in memory && memory.withdrawn_at && <Time at={memory.withdrawn_at} />,
    Agent: memory.agent,
    "Shared as": scope.shared_memory,
    Metadata: Object.keys(memory.metadata).length > 0 && <Prose text={JSON.stringify(memory.metadata, null, 2)} code />,
    Id: <code>{memory.id}</code>,
  };
  return (
    <dl>
      {Object.entries(all).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{typeof value === "string" ? <bdi>{value}</bdi> : value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
