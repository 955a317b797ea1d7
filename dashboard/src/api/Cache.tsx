import { QueryClient, QueryClientProvider } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";

/** Each token has its own cache, and what leaves the screen is dropped, so that nothing forgotten shows again. */
export function Cache({ children }: { children: ReactNode }) {
  const [client] = useState(() => {
    // The server is on this machine as a rule, so it does not matter whether the browser thinks it is online.
    const always = { networkMode: "always", retry: false, gcTime: 0 } as const;
    return new QueryClient({ defaultOptions: { queries: { ...always, staleTime: Infinity }, mutations: always } });
  });
  return <QueryClientProvider client={client}>{children}</QueryClientProvider>;
}
