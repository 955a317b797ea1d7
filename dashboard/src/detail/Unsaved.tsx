import { Prose } from "../components/parts";
import type { Values } from "../forms/Fields";
import { useDraft } from "../kept";
import type { Memory } from "../memories";
import { draftName } from "./drafts";

/** An edit of a memory that went while it was being typed. */
export function Unsaved({ memory }: { memory: Memory }) {
  const [draft, setDraft] = useDraft<Values>(draftName(memory));
  if (!draft) return null;
  return (
    <div className="detail">
      <h3>What you had typed</h3>
      <Prose text={Object.values(draft).filter(Boolean).join("\n\n")} />
      <button type="button" className="link" onClick={() => setDraft(undefined)}>
        Discard it
      </button>
    </div>
  );
}
