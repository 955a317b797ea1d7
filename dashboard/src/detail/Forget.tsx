/** Forgetting takes more than what is named, so the viewer first sees all that would go. */

import { Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import type { Params } from "../api/endpoints";
import { useWrite } from "../api/queries";
import { useViewing, Viewing, viewingOf } from "../api/viewing";
import { Confirm } from "../components/Confirm";
import { dropDraftsOf } from "./drafts";
import { Losses, usePreview, type Target } from "./Losses";

interface Props {
  target: Target;
  onDone?: () => void;
}

export function ForgetButton({ link, children, ...props }: Props & { link?: boolean; children?: ReactNode }) {
  const viewing = useViewing();
  const [asking, setAsking] = useState(false);
  // What other agents made of a memory goes with it, and would be missing from this agent's preview.
  const whole = props.target.id ? viewingOf(viewing.me, { ...viewing.scope, agent: viewing.me.agent }) : viewing;
  return (
    <>
      <button type="button" className={`danger ${link ? "link" : ""}`} onClick={() => setAsking(true)}>
        {!link && <Trash2 size={15} />} {children ?? "Forget"}
      </button>
      {asking && (
        <Viewing value={whole}>
          <Forget {...props} onClose={() => setAsking(false)} />
        </Viewing>
      )}
    </>
  );
}

function Forget({ target, onDone, onClose }: Props & { onClose: () => void }) {
  const { owner, scope } = useViewing();
  const preview = usePreview(target);
  const endpoint = target.id ? "DELETE memory" : target.session ? "DELETE sessions" : "DELETE knowledge";
  const forget = useWrite(endpoint, (removal) => {
    dropDraftsOf(owner, removal);
    onClose();
    onDone?.();
  });
  return (
    <Confirm
      title="Forget for good?"
      action="Forget for good"
      danger
      ready={preview.isSuccess}
      write={forget}
      onConfirm={() => forget.mutate({ params: target as Params<typeof endpoint> })}
      onClose={onClose}
    >
      <Losses target={target} />
      {scope.agent && <p className="muted">What other assistants have taken from this goes too, and is not listed.</p>}
    </Confirm>
  );
}
