import { Search } from "lucide-react";
import { useViewing } from "../api/viewing";
import { useChatSession } from "../chat/pane";
import { SessionPicker } from "../conversations/SessionPicker";
import { Fields, type Field, type Values } from "../forms/Fields";
import { useDraft } from "../kept";
import { go, useRoute, type Route } from "../route";

const any = (...names: string[]) => ({ "": "Any", ...Object.fromEntries(names.map((name) => [name, name])) });

const FILTERS: (Field & { name: keyof Route })[] = [
  { name: "where", label: "Metadata", placeholder: '{"channel": "email"}', code: true },
  { name: "kind", label: "Kind", options: any("message", "fact", "knowledge", "procedure", "episode") },
  { name: "role", label: "Role", options: any("user", "assistant", "tool") },
  { name: "topic", label: "Topic" },
  { name: "session", label: "From the session" },
  { name: "since", label: "From the day", type: "date" },
  { name: "until", label: "Through the day", type: "date" },
];

/** The part of the address that says what is searched for. */
export function askedIn(route: Route): Route {
  return Object.fromEntries(
    ["q" as const, "budget" as const, ...FILTERS.map(({ name }) => name)].map((name) => [name, route[name]]),
  );
}

export function RecallForm({ onSearch }: { onSearch: (asked: Route) => void }) {
  const { me } = useViewing();
  const asked = askedIn(useRoute());
  const [draft, setDraft] = useDraft<Values>(`search ${JSON.stringify(asked)}`);
  const values = draft ?? asked;
  const filtered = FILTERS.filter(({ name }) => values[name]).length;
  return (
    <form
      className="query"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        onSearch(askedIn(values));
        setDraft(undefined);
      }}
    >
      <input
        aria-label="Query"
        placeholder="What should I cook on Saturday?"
        dir="auto"
        required
        value={values.q ?? ""}
        onChange={(event) => setDraft({ ...values, q: event.target.value })}
      />
      <label>
        Tokens
        <input
          type="number"
          min={0}
          max={1e6}
          placeholder={String(me.context_tokens)}
          value={values.budget ?? ""}
          onChange={(event) => setDraft({ ...values, budget: event.target.value })}
        />
      </label>
      <button className="primary">
        <Search size={15} /> Recall
      </button>
      <details>
        <summary>Filters{filtered > 0 && ` (${filtered} set)`}</summary>
        <Fields fields={FILTERS} values={values} onChange={setDraft} />
      </details>
    </form>
  );
}

/** A session's recent messages change what is recalled, so Recall and Chat share one. */
export function AsIfSaidIn() {
  return (
    <span className="as-if">
      As if said in <SessionPicker value={useChatSession()} onChange={(chat) => go({ chat })} canStart />
    </span>
  );
}
