/** The page that an end user's link opens. It is for someone who knows nothing of how the memory works. */

import { useMemo } from "react";
import { Cache } from "../api/Cache";
import { useLive } from "../api/live";
import { useRead, useServerRead } from "../api/queries";
import { useToken } from "../api/token";
import { useViewing, Viewing, viewingOf } from "../api/viewing";
import { Loaded, Notice } from "../components/States";
import { knownZone, Zone } from "../time";
import { Words } from "../words";
import { Parts } from "./Parts";
import { PLAIN } from "./words";

export function Page() {
  const { token, refusal } = useToken();
  return (
    <Words value={PLAIN}>
      <main className="personal">
        <h1>What the assistant remembers about you</h1>
        {token ? (
          <Cache key={token}>
            <Opened />
          </Cache>
        ) : refusal ? (
          <Notice warn>This link no longer works. Ask whoever sent it to you for a new one.</Notice>
        ) : (
          <Notice>To see this page, open the whole link that you were sent.</Notice>
        )}
      </main>
    </Words>
  );
}

function Opened() {
  const query = useServerRead("GET me");
  const me = query.data;
  const viewing = useMemo(() => me?.user != null && viewingOf(me, { user: me.user, agent: me.agent }), [me]);
  if (!viewing)
    return <Loaded query={query}>{() => <Notice warn>This link does not belong to one person.</Notice>}</Loaded>;
  return (
    <Viewing value={viewing}>
      <Remembered />
    </Viewing>
  );
}

function Remembered() {
  const { name } = useViewing();
  const connection = useLive();
  const status = useRead("GET status");
  const zone = knownZone(status.data?.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone);
  if (!status.data) return <Loaded query={status}>{() => null}</Loaded>;
  return (
    <Zone value={zone}>
      <p className="muted">
        The assistant keeps what you tell it, so that it can help you better next time. Here you can read all of that,
        put it right, or have it forgotten.
      </p>
      {["offline", "store failing"].includes(connection) && (
        <Notice warn>We cannot connect just now, so this may be out of date. We will keep trying.</Notice>
      )}
      <Parts status={status.data} />
      <p className="zone">
        This page is for <bdi>{name}</bdi>. Anyone with your link can open it, so keep the link to yourself. Dates and
        times are in {zone.replaceAll("_", " ")} time.
      </p>
    </Zone>
  );
}
