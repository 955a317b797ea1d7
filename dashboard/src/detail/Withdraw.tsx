import { EyeOff, Undo2 } from "lucide-react";
import { use } from "react";
import { useWrite } from "../api/queries";
import type { Removal } from "../api/schema";
import { ViewLink } from "../components/links";
import { Failure } from "../components/States";
import { counted, listed } from "../format";
import { Words, type Sort } from "../words";

export function Tally({ verb, removal }: { verb: string; removal: Removal }) {
  const parts = Object.entries(use(Words).nouns)
    .map(([kind, noun]) => ({ count: removal[kind as Sort].length, noun }))
    .filter(({ count }) => count)
    .map(({ count, noun }) => counted(count, ...noun));
  return `${verb} ${listed(parts) || "nothing"}.`;
}

/** It deletes nothing and can be undone, so it does not ask first. It says afterwards how far it reached. */
export function Withdraw({ id, withdrawn }: { id: string; withdrawn: boolean }) {
  const withdraw = useWrite("POST withdraw");
  const restore = useWrite("POST restore");
  const [next, last] = withdrawn ? [restore, withdraw] : [withdraw, restore];
  return (
    <>
      <button type="button" onClick={() => next.isPending || next.mutate({ body: { id } })}>
        {withdrawn ? <Undo2 size={15} /> : <EyeOff size={15} />} {withdrawn ? "Restore" : "Withdraw"}
      </button>
      <div className="outcome">
        <Failure error={next.error} />
        {last.data && (
          <p className="muted" role="status">
            <Tally verb={withdrawn ? "Withdrew" : "Restored"} removal={last.data} />{" "}
            {withdrawn && last.data.facts.some((other) => other !== id) && (
              <ViewLink to={{ view: "long-term", state: "withdrawn" }}>See the withdrawn facts</ViewLink>
            )}
          </p>
        )}
      </div>
    </>
  );
}
