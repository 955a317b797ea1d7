import { Trash2 } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useWrite } from "../api/queries";
import { useViewing } from "../api/viewing";
import { discardAllOf } from "../chat/turns";
import { Confirm } from "../components/Confirm";
import { dropAll } from "../kept";
import { Losses, usePreview } from "./Losses";

interface Props {
  title: string;
  /** What must be typed to go ahead. */
  word: string;
  onDone: () => void;
}

export function EraseButton({ children, ...props }: Props & { children: ReactNode }) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <button type="button" className="danger" onClick={() => setAsking(true)}>
        <Trash2 size={15} /> {children}
      </button>
      {asking && <Erase {...props} onClose={() => setAsking(false)} />}
    </>
  );
}

// A text field drops line breaks, and a phone's keyboard adds capitals and spaces.
const loosely = (text: string) => text.normalize().replace(/\s/g, "").toLowerCase();

function Erase({ title, word, onDone, onClose }: Props & { onClose: () => void }) {
  const { owner } = useViewing();
  const [typed, setTyped] = useState("");
  const preview = usePreview({});
  const erase = useWrite("DELETE users", () => {
    dropAll(owner);
    discardAllOf(owner);
    onClose();
    onDone();
  });
  const check = (
    <label className="check">
      <span>
        To confirm, type <strong dir="auto">{word}</strong>
      </span>
      <input autoComplete="off" value={typed} onChange={(event) => setTyped(event.target.value)} />
    </label>
  );
  return (
    <Confirm
      title={title}
      action="Erase for good"
      danger
      ready={preview.isSuccess && loosely(typed) === loosely(word)}
      write={erase}
      footer={check}
      onConfirm={() => erase.mutate({})}
      onClose={onClose}
    >
      <Losses target={{}} />
    </Confirm>
  );
}
