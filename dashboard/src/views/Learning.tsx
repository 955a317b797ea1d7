import { Clock, TriangleAlert } from "lucide-react";
import { useState } from "react";
import { useViewing, useWrite } from "../api/queries";
import type { Status } from "../api/types";
import { Dialog } from "../components/Dialog";
import { Failure } from "../components/States";
import { counted } from "../format";

/** The messages that wait to be learned from. Learning costs money, so it asks first. */
export function Learning({ status: { pending, failed, errors } }: { status: Status }) {
  const { me } = useViewing();
  const learn = useWrite();
  const [asking, setAsking] = useState(false);
  if (!pending) return null;
  const close = () => setAsking(false);
  return (
    <>
      <div className={`notice ${failed ? "warn" : ""}`}>
        {failed ? <TriangleAlert size={16} /> : <Clock size={16} />}
        <p>
          {counted(pending, "message")} can be recalled, but {pending === 1 ? "has" : "have"} not been read for facts
          {me.can_chat ? " yet." : ": that needs a model, and this server has none."}
          {failed > 0 && ` Learning failed for ${counted(failed, "message")}: ${errors.join(" ")}`}
        </p>
        {me.can_chat && (
          <button type="button" disabled={learn.isPending} onClick={() => setAsking(true)}>
            {learn.isPending ? "Learning…" : "Learn now"}
          </button>
        )}
      </div>
      <Failure error={learn.error} />
      {asking && (
        <Dialog title="Learn from these messages?" onClose={close}>
          <div className="detail">
            <p>This sends {counted(pending, "message")} to the server’s model. Its provider may charge for them.</p>
            <div className="actions end">
              <button type="button" data-first onClick={close}>
                Cancel
              </button>
              <button
                type="button"
                className="primary"
                onClick={() => {
                  close();
                  learn.mutate({ path: "learn" });
                }}
              >
                Send them
              </button>
            </div>
          </div>
        </Dialog>
      )}
    </>
  );
}
