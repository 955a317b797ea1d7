import type { ReactNode } from "react";
import { useViewing } from "../api/viewing";
import { kindOf, type Memory } from "../memories";
import { closePanel } from "../route";
import { ForgetButton } from "./Forget";
import { Reach } from "./Reach";
import { Withdraw } from "./Withdraw";

/** What can be done to any memory. `children` are the actions of its own kind. */
export function Actions({ memory, children }: { memory: Memory; children?: ReactNode }) {
  if (!useViewing().canWrite) return null;
  return (
    <>
      <Reach memory={memory} />
      <div className="actions">
        {children}
        {"withdrawn_at" in memory && kindOf(memory) !== "episode" && (
          <Withdraw key={memory.id} id={memory.id} withdrawn={memory.withdrawn_at !== null} />
        )}
        <ForgetButton target={{ id: memory.id }} onDone={closePanel} />
      </div>
    </>
  );
}
