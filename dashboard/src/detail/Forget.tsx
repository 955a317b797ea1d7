import { useQuery } from "@tanstack/react-query";
import { call } from "../api/client";
import { useRead, useViewing, useWrite } from "../api/queries";
import type { Found, Removal } from "../api/types";
import { Dialog } from "../components/Dialog";
import { wordsOf } from "../components/Messages";
import { Tag } from "../components/parts";
import { Failure, Loaded } from "../components/States";
import { counted, number, shorten } from "../format";

const NOUNS: [keyof Removal, string, string?][] = [
  ["facts", "fact"],
  ["messages", "message"],
  ["knowledge", "reference text"],
  ["procedures", "procedure"],
  ["episodes", "episode"],
  ["items", "item"],
  ["summaries", "session summary", "session summaries"],
];
const PREVIEWED = 6;

/** Forgetting takes more than the one memory, so the viewer first sees all that would go. */
export function Forget({ id, onClose, onDone }: { id: string; onClose: () => void; onDone: () => void }) {
  const { user } = useViewing();
  const plan = useQuery({
    queryKey: [user, "removal", id],
    queryFn: () => call<Removal>("memory", { method: "DELETE", params: { user, id, dry_run: true } }),
  });
  const forget = useWrite(onDone);
  return (
    <Dialog title="Forget for good?" onClose={onClose}>
      <div className="detail">
        <Loaded query={plan}>{(removal) => <Plan removal={removal} />}</Loaded>
        <Failure error={forget.error} />
        <div className="actions end">
          <button type="button" data-first onClick={onClose}>
            Cancel
          </button>
          <button
            type="button"
            className="primary danger"
            disabled={!plan.isSuccess || forget.isPending}
            onClick={() => forget.mutate({ path: "memory", method: "DELETE", params: { id } })}
          >
            {forget.isPending ? "Forgetting…" : "Forget for good"}
          </button>
        </div>
      </div>
    </Dialog>
  );
}

function Plan({ removal }: { removal: Removal }) {
  const parts = NOUNS.filter(([kind]) => removal[kind].length).map(([kind, one, many]) =>
    counted(removal[kind].length, one, many),
  );
  const ids = [removal.facts, removal.messages, removal.knowledge, removal.procedures, removal.episodes].flat();
  return (
    <>
      <p>
        This removes <strong>{new Intl.ListFormat("en-GB").format(parts) || "nothing"}</strong>. It cannot be undone.
      </p>
      <ul className="rows brief preview">
        {ids.slice(0, PREVIEWED).map((id) => (
          <Preview key={id} id={id} />
        ))}
        {ids.length > PREVIEWED && <li className="muted">and {number(ids.length - PREVIEWED)} more</li>}
      </ul>
    </>
  );
}

function Preview({ id }: { id: string }) {
  const found = useRead<Found>("memory", { id }).data;
  if (!found) return <li className="muted">…</li>;
  const { kind, memory } = found;
  const text = kind === "message" ? wordsOf(memory) : kind === "procedure" ? memory.name : memory.text;
  return (
    <li>
      <Tag tone={kind}>{kind}</Tag>
      <bdi className="prose">{shorten(text, 200)}</bdi>
    </li>
  );
}
