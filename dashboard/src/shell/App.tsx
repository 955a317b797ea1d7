/** From a token to a chosen memory. */

import { useEffect, useMemo } from "react";
import { Cache } from "../api/Cache";
import { useServerRead } from "../api/queries";
import type { CallerInfo } from "../api/schema";
import { useToken } from "../api/token";
import { Viewing, viewingOf } from "../api/viewing";
import { Loaded } from "../components/States";
import { go, useRoute, visit } from "../route";
import { Gate } from "./Gate";
import { MemorySearch } from "./MemorySearch";
import { scopeOf } from "./scope";
import { Shell } from "./Shell";
import { SignIn } from "./SignIn";

export function App() {
  const { token } = useToken();
  if (!token) return <SignIn />;
  return (
    <Cache key={token}>
      <SignedIn />
    </Cache>
  );
}

function SignedIn() {
  const me = useServerRead("GET me");
  if (me.data) return <Chosen me={me.data} />;
  return (
    <Gate>
      <Loaded query={me}>{() => null}</Loaded>
    </Gate>
  );
}

function Chosen({ me }: { me: CallerInfo }) {
  const route = useRoute();
  const scope = scopeOf(route, me);
  const written = JSON.stringify(scope);
  const viewing = useMemo(() => scope && viewingOf(me, scope), [me, written]);
  const misled = me.user !== null && (route.user ?? route.memory) !== undefined && route.user !== me.user;
  useEffect(() => {
    if (misled) visit({ user: me.user!, view: route.view }, { replace: true });
    else if (me.user !== null && !route.user) go({ user: me.user }, { replace: true });
  });
  if (misled) return null;
  return viewing ? (
    <Viewing key={viewing.owner + viewing.scope.agent} value={viewing}>
      <Shell />
    </Viewing>
  ) : (
    <Gate>
      <FirstUser />
    </Gate>
  );
}

function FirstUser() {
  const users = useServerRead("GET users", { limit: 1 }, 1500);
  const first = users.data?.items[0];
  useEffect(() => {
    if (first) go({ user: first }, { replace: true });
  }, [first]);
  return (
    <Loaded query={users}>
      {() =>
        !first && (
          <>
            <h1>Nothing is stored about any user yet</h1>
            <p className="muted">This page opens on the first user who has a memory. To make one, run:</p>
            <pre className="prose">agent-memory remember "Likes tea" --user alex</pre>
            <p className="muted">Or start here, with a name of your own:</p>
            <MemorySearch />
          </>
        )
      }
    </Loaded>
  );
}
