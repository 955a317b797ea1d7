/** From a token to a chosen user. */

import { QueryClient, QueryClientProvider, useQuery } from "@tanstack/react-query";
import { useEffect, useState, type ReactNode } from "react";
import { call } from "../api/client";
import { Viewing } from "../api/queries";
import { signIn, useToken } from "../api/token";
import type { Me, Page } from "../api/types";
import { Failure, Loaded } from "../components/States";
import { go, useRoute } from "../route";
import { Brand, Shell } from "./Shell";
import { UserSearch } from "./UserSearch";

export function App() {
  const { token, refusal } = useToken();
  return token ? <SignedIn key={token} /> : <SignIn refusal={refusal} />;
}

function Gate({ children }: { children: ReactNode }) {
  return (
    <main className="gate">
      <div className="card">
        <Brand />
        {children}
      </div>
    </main>
  );
}

function SignIn({ refusal }: { refusal?: string }) {
  return (
    <Gate>
      <h1>Enter your token</h1>
      <p className="muted">
        Open the link that <code>agent-memory serve</code> printed, or paste <code>AGENT_MEMORY_TOKEN</code> or a user’s
        token here.
      </p>
      <Failure error={refusal ? new Error(refusal) : null} />
      <form className="inline" action={(form) => signIn(String(form.get("token")).trim())}>
        <input
          name="token"
          type="password"
          aria-label="Token"
          placeholder="Token"
          autoComplete="off"
          required
          autoFocus
        />
        <button className="primary">Open</button>
      </form>
    </Gate>
  );
}

/** Each token has its own cache, and what leaves the screen is dropped, so that nothing forgotten shows again. */
function SignedIn() {
  const [client] = useState(() => {
    // The server is on this machine as a rule, so it does not matter whether the browser thinks it is online.
    const always = { networkMode: "always", retry: false, gcTime: 0 } as const;
    return new QueryClient({ defaultOptions: { queries: { ...always, staleTime: Infinity }, mutations: always } });
  });
  return (
    <QueryClientProvider client={client}>
      <Chosen />
    </QueryClientProvider>
  );
}

function Chosen() {
  const route = useRoute();
  const me = useQuery({ queryKey: [null, "me"], queryFn: () => call<Me>("me") });
  const user = route.user || me.data?.user;
  if (!me.data || !user) {
    return (
      <Gate>
        <Loaded query={me}>{() => <FirstUser />}</Loaded>
      </Gate>
    );
  }
  return (
    <Viewing key={user} value={{ user, me: me.data }}>
      <Shell />
    </Viewing>
  );
}

function FirstUser() {
  const users = useQuery({
    queryKey: [null, "first user"],
    queryFn: () => call<Page<string>>("users", { params: { limit: 1 } }),
    refetchInterval: 1500,
  });
  const first = users.data?.items[0];
  useEffect(() => {
    if (first) go({ user: first }, { replace: true });
  }, [first]);
  return (
    <Loaded query={users}>
      {() =>
        !first && (
          <>
            <h1>Nothing is stored yet</h1>
            <p className="muted">This page opens on the first user who has a memory. To make one, run:</p>
            <pre className="prose">agent-memory remember "Likes tea" --user alex</pre>
            <p className="muted">Or start here, with a user of your own:</p>
            <UserSearch />
          </>
        )
      }
    </Loaded>
  );
}
