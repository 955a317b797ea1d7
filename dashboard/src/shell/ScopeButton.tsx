/** Choosing the agent to see as, and the shared memories to recall from. */

import { SlidersHorizontal } from "lucide-react";
import { useState, type SyntheticEvent } from "react";
import { useRead, useServerRead } from "../api/queries";
import { useViewing } from "../api/viewing";
import { Dialog } from "../components/Dialog";
import { Loaded } from "../components/States";
import { go } from "../route";
import { routeOf } from "./scope";

export function ScopeButton() {
  const { agent, shared } = useViewing().scope;
  const [choosing, setChoosing] = useState(false);
  const label = `${agent ? `As ${agent}` : "All agents"}${shared?.length ? `, ${shared.length} shared` : ""}`;
  return (
    <>
      <button
        type="button"
        className={`scope ${agent ? "narrowed" : ""}`}
        aria-label={`Scope: ${label}`}
        aria-haspopup="dialog"
        onClick={() => setChoosing(true)}
      >
        <SlidersHorizontal size={15} /> <bdi>{label}</bdi>
      </button>
      {choosing && (
        <Dialog title="Scope" onClose={() => setChoosing(false)}>
          <ScopeForm onDone={() => setChoosing(false)} />
        </Dialog>
      )}
    </>
  );
}

function ScopeForm({ onDone }: { onDone: () => void }) {
  const { scope, me, isMain } = useViewing();
  const [agent, setAgent] = useState(scope.agent ?? "");
  const [shared, setShared] = useState(scope.shared ?? []);
  const [contains, setContains] = useState("");
  const agents = useRead("GET agents", { agent: me.agent, limit: 1000 }).data?.items ?? [];
  const names = useServerRead("GET shared", { contains, limit: 20 });
  const toggle = (name: string) =>
    setShared(shared.includes(name) ? shared.filter((n) => n !== name) : [...shared, name]);
  const apply = (event: SyntheticEvent) => {
    event.preventDefault();
    go({ ...routeOf({ ...scope, agent, shared }), page: undefined });
    onDone();
  };
  return (
    <form className="detail" onSubmit={apply}>
      <div className="fields">
        <div className="whole">
          <label htmlFor="agent">Agent</label>
          <select
            id="agent"
            data-first
            disabled={me.agent !== null}
            value={agent}
            onChange={(e) => setAgent(e.target.value)}
          >
            <option value="">All agents</option>
            {[...new Set([...agents, scope.agent ?? ""])].filter(Boolean).map((name) => (
              <option key={name} value={name}>
                {name}
              </option>
            ))}
          </select>
          <small>An agent sees its own memories and the common ones. What you add here belongs to it.</small>
        </div>
      </div>
      <fieldset disabled={!isMain}>
        <legend>Shared memories that Recall and Chat also search</legend>
        {(contains || names.data?.next) && (
          <input
            type="search"
            aria-label="Find a shared memory"
            placeholder="Find by name"
            value={contains}
            onChange={(e) => setContains(e.target.value)}
          />
        )}
        <Loaded query={names}>
          {({ items }) =>
            [...new Set([...items, ...(scope.shared ?? []), ...shared])].map((name) => (
              <label key={name}>
                <input type="checkbox" checked={shared.includes(name)} onChange={() => toggle(name)} />{" "}
                <bdi>{name}</bdi>
              </label>
            ))
          }
        </Loaded>
        {names.data?.total === 0 && <p className="muted">{contains ? "None matches." : "There are none."}</p>}
      </fieldset>
      <div className="actions end">
        <button className="primary">Apply</button>
      </div>
    </form>
  );
}
