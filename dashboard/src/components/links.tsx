/** Links to the places of the dashboard. */

import type { ReactNode } from "react";
import { useViewing } from "../api/viewing";
import { shorten } from "../format";
import type { Kind } from "../memories";
import { frameOf, href, NO_PANEL, useRoute, type Route } from "../route";

interface LinkProps {
  to: Route;
  className?: string;
  children: ReactNode;
}

/** To another view of the same memory. */
export function ViewLink({ to, className = "link", onClick, children }: LinkProps & { onClick?: () => void }) {
  const frame = frameOf(useRoute());
  const { scope, canWrite } = useViewing();
  if (!canWrite) return children; // A user's token opens no view of a shared memory.
  const whose = scope.shared_memory ? { memory: scope.shared_memory } : frame;
  return (
    <a className={className} href={href({ ...whose, ...to })} onClick={onClick}>
      {children}
    </a>
  );
}

/** To a panel over this view. */
export function PanelLink({ to, className = "link", children }: LinkProps) {
  return (
    <a className={className} dir="auto" href={href({ ...useRoute(), ...NO_PANEL, ...to })}>
      {children}
    </a>
  );
}

export const inConversation = (message: { id: string; session?: string | null; at?: string }): Route => ({
  view: "conversations",
  session: message.session ?? undefined,
  message: message.id,
  at: message.at, // The place to open if the message is forgotten.
});

interface MemoryProps {
  memory: { id: string; kind?: Kind; session?: string | null; at?: string; shared?: string | null };
  text: string;
  most?: number;
}

/** The start of a memory's text, which makes the whole of its row a link. A message opens in its conversation. */
export function MemoryLink({ memory, text, most = 400 }: MemoryProps) {
  const { scope } = useViewing();
  const route = useRoute();
  const from = memory.shared ?? (route.memory ? undefined : (scope.shared_memory ?? undefined));
  const start = shorten(text.trim(), most) || "(no text)";
  return memory.kind === "message" && !from ? (
    <ViewLink className="prose opens" to={inConversation(memory)}>
      <bdi>{start}</bdi>
    </ViewLink>
  ) : (
    <PanelLink className="prose opens" to={{ open: memory.id, from }}>
      {start}
    </PanelLink>
  );
}

export function SessionLink({ session }: { session: string }) {
  return (
    <ViewLink to={{ view: "conversations", session }}>
      <bdi>{shorten(session, 80)}</bdi>
    </ViewLink>
  );
}

interface TabsProps {
  names: Record<string, string>;
  /** What the tabs have in common. */
  keep?: Route;
}

/** The first of `names` is the tab on show until another is chosen. */
export function Tabs({ names, keep }: TabsProps) {
  const route = useRoute();
  const current = route.tab && Object.hasOwn(names, route.tab) ? route.tab : Object.keys(names)[0];
  return (
    <nav className="tabs" aria-label="Parts of this view">
      {Object.entries(names).map(([tab, label]) => (
        <a
          key={tab}
          href={href({ ...frameOf(route), view: route.view, ...keep, tab })}
          aria-current={tab === current ? "page" : undefined}
        >
          {label}
        </a>
      ))}
    </nav>
  );
}
