/** The context that one reply was given, or why that is no longer known. */

import { isGone } from "../api/client";
import { useRead, useServerRead } from "../api/queries";
import type { MissingMemory, ReplyContext } from "../api/schema";
import { useViewing } from "../api/viewing";
import { Dialog } from "../components/Dialog";
import { ExactText, Hits } from "../components/Hits";
import { PanelLink } from "../components/links";
import { Tag } from "../components/parts";
import { Empty, Loaded, Notice } from "../components/States";
import { counted } from "../format";
import { closePanel } from "../route";

const UNKNOWN: Record<NonNullable<ReplyContext["unknown"]>, string> = {
  "stored by the app": "The app stored this reply without the context that its model was given.",
  "imported or older": "This reply was imported, or was stored before contexts were kept.",
};

const LOST: Record<MissingMemory["reason"], string> = {
  forgotten: "It has been forgotten.",
  "forgotten or replaced": "It has been forgotten, or replaced by newer text.",
  replaced: "It has been replaced by newer text.",
  withdrawn: "It has been withdrawn.",
  expired: "It has expired.",
  removed: "It has been removed.",
  changed: "It has changed since.",
  "out of view": "It is another agent’s, or in a shared memory that is not chosen.",
};

export function Given({ id }: { id: string }) {
  const { scope, isShared } = useViewing();
  // The reply may have drawn on shared memories that are not chosen now.
  const names = useServerRead("GET shared", { limit: 100 });
  const shared = isShared ? undefined : names.data?.next === null ? names.data.items : scope.shared;
  const query = useRead(
    "GET reply/context",
    { id, shared },
    { enabled: !names.isPending, borrows: ({ context }) => Boolean(context?.hits.some((hit) => hit.shared)) },
  );
  return (
    <Dialog title="What this reply was given" className="drawer" onClose={closePanel}>
      {isGone(query.error) ? (
        <Empty title="This reply is gone">It was forgotten, it expired, or it is another agent’s.</Empty>
      ) : (
        <Loaded query={query}>{(given) => <Contents {...given} />}</Loaded>
      )}
    </Dialog>
  );
}

function Contents({ exact, context, missing, unknown }: ReplyContext) {
  if (!context) return <Empty title="Its context is not known">{unknown && UNKNOWN[unknown]}</Empty>;
  const count = counted(context.hits.length + missing.length, "memory", "memories");
  return (
    <div className="detail">
      {exact ? (
        <p>
          It was given {count} in {counted(context.tokens, "token")}, besides the recent messages of its session.
        </p>
      ) : (
        <Notice warn>
          It was given {count}, of which {missing.length} can no longer be shown. The text below has the rest.
        </Notice>
      )}
      {context.degraded && <Notice warn>The embedder was down, so only keywords were searched.</Notice>}
      {missing.length > 0 && (
        <ul className="rows" aria-label="No longer shown">
          {missing.map(({ kind, reason, id }, place) => (
            <li key={place}>
              <Tag tone={kind}>{kind}</Tag>
              <span className="grow">{LOST[reason]}</span>
              {id && <PanelLink to={{ open: id }}>Details</PanelLink>}
            </li>
          ))}
        </ul>
      )}
      {context.text && <ExactText text={context.text} />}
      {context.hits.length > 0 && (
        <section aria-label="Memories">
          <h3>Memories</h3>
          <Hits hits={context.hits} />
        </section>
      )}
    </div>
  );
}
