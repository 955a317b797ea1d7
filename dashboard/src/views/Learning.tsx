import { useState } from "react";
import { useWrite } from "../api/queries";
import type { Status } from "../api/schema";
import { useViewing } from "../api/viewing";
import { Confirm } from "../components/Confirm";
import { Notice } from "../components/States";
import { counted } from "../format";
import { otherErrors } from "./Failures";

/** The messages that wait to be learned from. Learning costs money, so it asks first. */
export function Learning({ status }: { status: Status }) {
  const { pending, failed } = status;
  const { me } = useViewing();
  const [asking, setAsking] = useState(false);
  const close = () => setAsking(false);
  const learn = useWrite("POST learn", close);
  if (!pending) return null;
  const action = me.can_chat && (
    <button type="button" onClick={() => setAsking(true)}>
      {learn.isPending ? "Learning…" : "Learn now"}
    </button>
  );
  return (
    <>
      <Notice warn={failed > 0} action={action}>
        {counted(pending, "message")} can be recalled, but {pending === 1 ? "has" : "have"} not been read for facts
        {me.can_chat ? " yet." : ": that needs a model, and this server has none."}
        {failed > 0 && ` Learning failed for ${counted(failed, "message")}: ${otherErrors(status).join(" ")}`}
      </Notice>
      {asking && (
        <Confirm
          title="Learn from these messages?"
          action="Send them"
          write={learn}
          onConfirm={() => learn.mutate({})}
          onClose={close}
        >
          <p>This sends {counted(pending, "message")} to the server’s model. Its provider may charge for them.</p>
        </Confirm>
      )}
    </>
  );
}
