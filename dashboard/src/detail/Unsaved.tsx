import { Prose } from "../components/parts";
import type { Values } from "../forms/Fields";
import { useDraft } from "../kept";
import type { Memory } from "../memories";
import { draftName } from "./drafts";

/** An edit of a text that went while it was being typed. It is folded, since the text may have been forgotten. */
export function Unsaved({ memory }: { memory: Memory }) {
  const [draft, setDraft] = useDraft<Values>(draftName(memory));
  if (!draft || draft.copyOf) return null;
  return (
    <details>
      <summary>What you had typed</summary>
      <Prose text={Object.values(draft).filter(Boolean).join("\n\n")} />
      <button type="button" className="link" onClick={() => setDraft(undefined)}>
        Discard it
      </button>
    </details>
  );
}
