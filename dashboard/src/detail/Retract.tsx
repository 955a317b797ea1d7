import { useState, type ReactNode } from "react";
import { useWrite } from "../api/queries";
import type { Fact } from "../api/schema";
import { Confirm } from "../components/Confirm";
import { Prose } from "../components/parts";
import { SharedNotice } from "./Reach";

interface Props {
  fact: Fact;
  onDone?: (ended: Fact) => void;
  children?: ReactNode;
}

/** It asks first, since nothing undoes it and a slip of the thumb could end an allergy. */
export function RetractButton({ fact, onDone, children }: Props) {
  const [asking, setAsking] = useState(false);
  const retract = useWrite("POST facts/retract", (ended) => {
    setAsking(false);
    onDone?.(ended);
  });
  return (
    <>
      <button type="button" onClick={() => setAsking(true)}>
        {children} No longer true
      </button>
      {asking && (
        <Confirm
          title="Is this no longer true?"
          action="Yes, no longer true"
          write={retract}
          onConfirm={() => retract.mutate({ body: { id: fact.id } })}
          onClose={() => setAsking(false)}
        >
          <SharedNotice />
          <div className="statement">
            <Prose text={fact.text} />
          </div>
          <p>The assistant will stop taking it as true, but will still know that it was said. This cannot be undone.</p>
        </Confirm>
      )}
    </>
  );
}
