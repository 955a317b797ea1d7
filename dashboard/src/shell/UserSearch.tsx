import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { call } from "../api/client";
import type { Page } from "../api/types";
import { Loaded } from "../components/States";
import { counted } from "../format";
import { href, useRoute } from "../route";

/** Find a user among any number, or name one who has nothing stored yet. */
export function UserSearch({ onChosen }: { onChosen?: () => void }) {
  const { view } = useRoute();
  const [typed, setTyped] = useState("");
  const search = (contains: string) => call<Page<string>>("users", { params: { contains, limit: 50 } });
  const users = useQuery({
    queryKey: [null, "users", typed],
    queryFn: () => search(typed),
    placeholderData: keepPreviousData,
  });
  return (
    <div className="user-search">
      <form
        onSubmit={async (event) => {
          event.preventDefault();
          // The list on show may still be that of the keystroke before.
          const found = (await search(typed).catch(() => null))?.items ?? [];
          location.assign(href({ user: found.includes(typed) ? typed : (found[0] ?? typed), view }));
          onChosen?.();
        }}
      >
        <input
          data-first
          aria-label="User id"
          placeholder="Type a user id"
          autoComplete="off"
          required
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </form>
      <Loaded query={users}>
        {({ items, total = 0 }) => (
          <ul>
            {items.map((user) => (
              <li key={user}>
                <a href={href({ user, view })} onClick={onChosen}>
                  <bdi>{user}</bdi>
                </a>
              </li>
            ))}
            {total > items.length && <li className="muted">Type to narrow down {counted(total, "user")}.</li>}
            {typed && !items.includes(typed) && (
              <li>
                <a href={href({ user: typed, view })} onClick={onChosen}>
                  <span className="muted">Open a new user: </span>
                  <bdi>{typed}</bdi>
                </a>
              </li>
            )}
          </ul>
        )}
      </Loaded>
    </div>
  );
}
