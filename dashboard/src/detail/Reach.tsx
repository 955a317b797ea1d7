import { useViewing } from "../api/viewing";
import { Notice } from "../components/States";
import type { Memory } from "../memories";

export function SharedNotice() {
  const { isShared, name } = useViewing();
  return (
    isShared && (
      <Notice warn>
        This is in the shared memory <bdi>“{name}”</bdi>. A change to it reaches every user who draws on that.
      </Notice>
    )
  );
}

/** Says whom a change reaches, where that is not just the user and the agent on show. */
export function Reach({ memory }: { memory: Memory }) {
  const { agent } = useViewing().scope;
  if (!agent || memory.agent) return <SharedNotice />;
  return (
    <Notice>
      This is common to all agents.{" "}
      {"session" in memory ? (
        "A change to it reaches them all."
      ) : (
        <>
          New wording is for <bdi>“{agent}”</bdi> alone, and the others keep the old. Any other change reaches them all.
        </>
      )}
    </Notice>
  );
}
