/** A form that is open for as long as it has a draft. Only saving it or cancelling it discards what was typed. */

import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { flushSync } from "react-dom";
import { useViewing } from "../api/viewing";
import { Failure } from "../components/States";
import { copyOf } from "../detail/drafts";
import { useDraft } from "../kept";
import { Fields, type Field, type Values } from "./Fields";

const find = (part: "form" | "button", name: string) => document.getElementById(idOf(part, name));
const idOf = (part: "form" | "button", name: string) => `${part}-${encodeURIComponent(name)}`;

interface ButtonProps {
  name: string;
  initial?: Values;
  /** The id of the memory whose words `initial` repeats. If that is forgotten, so is the draft. */
  of?: string;
  children: ReactNode;
}

export function EditButton({ name, initial, of, children }: ButtonProps) {
  const { scope } = useViewing();
  const [draft, setDraft] = useDraft<Values>(name);
  const open = () => {
    flushSync(() => setDraft(draft ?? { ...initial, ...(of && copyOf(of, scope)) }));
    const first = find("form", name)?.querySelector<HTMLInputElement | HTMLTextAreaElement>("input, textarea");
    first?.setSelectionRange(first.value.length, first.value.length);
    first?.focus();
  };
  return (
    <button type="button" id={idOf("button", name)} aria-expanded={draft !== undefined} onClick={open}>
      {children}
    </button>
  );
}

interface Props {
  name: string;
  fields: Field[];
  save: (values: Values) => Promise<unknown>;
  note?: string;
}

export function Editor(props: Props) {
  const [draft] = useDraft<Values>(props.name);
  return draft && <Form {...props} />;
}

function Form({ name, fields, save, note }: Props) {
  const [draft = {}, setDraft, latest] = useDraft<Values>(name);
  const close = () => {
    setDraft(undefined);
    find("button", name)?.focus();
  };
  const saving = useMutation({
    mutationFn: async (values: Values) => save(values),
    onSuccess: (_, saved) => latest() === saved && close(),
  });
  return (
    <form
      id={idOf("form", name)}
      className="editor"
      onSubmit={(event) => {
        event.preventDefault();
        if (!saving.isPending) saving.mutate(draft);
      }}
    >
      <Fields fields={fields} values={draft} onChange={setDraft} />
      <Failure error={saving.error} />
      <div className="actions">
        <button className="primary" aria-disabled={saving.isPending}>
          Save
        </button>
        <button type="button" onClick={close}>
          Cancel
        </button>
        {note && <span className="muted">{note}</span>}
      </div>
    </form>
  );
}
