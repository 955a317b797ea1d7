import { useQueryClient } from "@tanstack/react-query";
import { ArrowUp } from "lucide-react";
import { useViewing } from "../api/viewing";
import { useDraft } from "../kept";
import { send } from "./turns";

/** Send never turns into Stop, which the second click of a double click would press. */
export function Composer({ session, busy }: { session: string; busy: boolean }) {
  const { scope } = useViewing();
  const client = useQueryClient();
  const [draft = "", setDraft] = useDraft<string>(`chat ${session}`);
  const submit = (event: { preventDefault: () => void }) => {
    event.preventDefault();
    if (busy || !draft.trim()) return;
    void send(client, { scope, session, text: draft });
    setDraft(undefined);
  };
  return (
    <form onSubmit={submit}>
      <textarea
        aria-label="Message"
        placeholder="Send a message"
        dir="auto"
        rows={2}
        value={draft}
        onChange={(event) => setDraft(event.target.value)}
        onKeyDown={(event) =>
          event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing && submit(event)
        }
      />
      <button className="primary icon" aria-label="Send" aria-disabled={busy}>
        <ArrowUp size={17} />
      </button>
    </form>
  );
}
