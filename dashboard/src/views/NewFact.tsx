import { useMutation } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { use } from "react";
import { useWrite } from "../api/queries";
import { stateOf } from "../components/Facts";
import { PanelLink } from "../components/links";
import { Failure, Notice } from "../components/States";
import { Fields, METADATA, objectIn, type Field, type Values } from "../forms/Fields";
import { useDraft } from "../kept";
import { startOf, Zone } from "../time";

const SECONDS_A_DAY = 86_400;
const OPTIONS: Field[] = [
  { name: "topic", label: "Topic" },
  { name: "key", label: "Key", hint: "It supersedes a fact with the same key." },
  { name: "from", label: "True from", type: "date" },
  { name: "days", label: "Days until it is removed", type: "number" },
  METADATA,
];

export function NewFact() {
  const zone = use(Zone);
  const [draft = {}, setDraft, latest] = useDraft<Values>("new fact");
  const remember = useWrite("POST facts");
  const saving = useMutation({
    mutationFn: async ({ text = "", topic, key, from, days, metadata }: Values) => {
      const options = { topic: topic || null, key: key || null, metadata: objectIn(metadata, "Metadata") };
      const dates = { at: startOf(from, zone), ttl: days ? Number(days) * SECONDS_A_DAY : null };
      return remember.mutateAsync({ body: { text, ...options, ...dates } });
    },
    onSuccess: (_, saved) => latest() === saved && setDraft(undefined),
  });
  const stored = saving.data;
  const given = OPTIONS.filter(({ name }) => draft[name]).length;
  return (
    <form
      className="new-fact"
      onSubmit={(event) => {
        event.preventDefault();
        if (!saving.isPending) saving.mutate(draft);
      }}
    >
      <div className="inline">
        <input
          aria-label="New fact"
          placeholder="Add a fact, such as “Prefers metric units”"
          dir="auto"
          required
          value={draft.text ?? ""}
          onChange={(event) => setDraft({ ...draft, text: event.target.value })}
        />
        <button aria-disabled={saving.isPending}>
          <Plus size={15} /> Remember
        </button>
      </div>
      <details>
        <summary>Topic, key and dates{given > 0 && ` (${given} set)`}</summary>
        <Fields fields={OPTIONS} values={draft} onChange={setDraft} />
      </details>
      <Failure error={saving.error} />
      {stored && stateOf(stored) !== "current" && (
        <Notice
          action={
            <PanelLink className="button" to={{ open: stored.id }}>
              Open it
            </PanelLink>
          }
        >
          It is stored, and listed among the {stateOf(stored)} facts.
        </Notice>
      )}
    </form>
  );
}
