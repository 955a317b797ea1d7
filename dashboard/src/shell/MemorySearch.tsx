import { useState } from "react";
import { call } from "../api/client";
import { useServerRead } from "../api/queries";
import { Loaded } from "../components/States";
import { number } from "../format";
import { href, useRoute, visit } from "../route";

const KINDS = {
  user: { endpoint: "GET users", title: "Users", noun: "user", limit: 50 },
  memory: { endpoint: "GET shared", title: "Shared memories", noun: "shared memory", limit: 8 },
} as const;

/** Find a user or a shared memory among any number, or name one that has nothing stored yet. */
export function MemorySearch({ onChosen }: { onChosen?: () => void }) {
  const { view } = useRoute();
  const [typed, setTyped] = useState("");
  const openBest = async () => {
    for (const [kind, { endpoint }] of Object.entries(KINDS)) {
      // The list on show may still be that of the keystroke before. It is there that a failure is told.
      const best = (await call(endpoint, { params: { contains: typed, limit: 1 } }).catch(() => null))?.items[0];
      if (!best) continue;
      visit({ [kind]: best, view });
      return onChosen?.();
    }
  };
  return (
    <div className="choices">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          void openBest();
        }}
      >
        <input
          data-first
          aria-label="User id"
          placeholder="A user’s id, or a shared memory’s name"
          autoComplete="off"
          required
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </form>
      {typed.trim() ? (
        <>
          <Matches kind="user" typed={typed} onChosen={onChosen} />
          <Matches kind="memory" typed={typed} onChosen={onChosen} />
        </>
      ) : (
        <>
          <Matches kind="memory" typed="" onChosen={onChosen} />
          <Matches kind="user" typed="" onChosen={onChosen} />
        </>
      )}
    </div>
  );
}

function Matches({ kind, typed, onChosen }: { kind: keyof typeof KINDS; typed: string; onChosen?: () => void }) {
  const { view } = useRoute();
  const { endpoint, title, noun, limit } = KINDS[kind];
  const name = typed.trim();
  const choice = (to: string, lead?: string) => (
    <li key={to}>
      <a href={href({ [kind]: to, view })} onClick={onChosen}>
        {lead && <span className="muted">{lead}</span>}
        <bdi>{to}</bdi>
      </a>
    </li>
  );
  return (
    <Loaded query={useServerRead(endpoint, { contains: typed, limit })}>
      {({ items, total }) =>
        (name || total > 0) && (
          <section aria-label={title}>
            <h3>{title}</h3>
            <ul>
              {items.map((each) => choice(each))}
              {total > items.length && <li className="muted">Type to narrow down all {number(total)}.</li>}
              {name && !items.includes(name) && choice(name, `Open a new ${noun}: `)}
            </ul>
          </section>
        )
      }
    </Loaded>
  );
}
