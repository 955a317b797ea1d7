import { Zap } from "lucide-react";
import { useState } from "react";
import { useRead, useWrite } from "../api/queries";
import { useViewing } from "../api/viewing";
import { Confirm } from "../components/Confirm";
import { Messages } from "../components/Messages";
import { Card, Prose, TokenMeter } from "../components/parts";
import { Empty, Loaded } from "../components/States";
import { SessionPicker } from "../conversations/SessionPicker";
import { go, useRoute } from "../route";

export function NoSession() {
  return (
    <Empty icon={Zap} title="No session yet">
      One starts with the first message.
    </Empty>
  );
}

export function ShortTerm() {
  const { session } = useRoute();
  return (
    <Loaded query={useRead("GET conversations", { limit: 1 })}>
      {({ items: [latest] }) =>
        latest ? (
          <SessionBuffer session={session ?? latest.session} />
        ) : (
          <div className="card">
            <NoSession />
          </div>
        )
      }
    </Loaded>
  );
}

function SessionBuffer({ session }: { session: string }) {
  const { me } = useViewing();
  const buffer = useRead("GET short-term", { session });
  const controls = (
    <>
      <SessionPicker value={session} onChange={(to) => go({ session: to })} />
      <Clear key={session} session={session} summary={buffer.data?.summary} />
    </>
  );
  return (
    <Card title="Buffer" aside={controls}>
      <Loaded query={buffer}>
        {({ summary, messages, tokens }) => (
          <>
            <TokenMeter used={tokens} budget={me.buffer_tokens} />
            <div className="summary">
              <h3>Summary of older messages</h3>
              {summary ? (
                <Prose text={summary} />
              ) : (
                <p className="muted">None. The model writes one when a chat outgrows the buffer.</p>
              )}
            </div>
            {messages.length ? (
              <Messages messages={messages} />
            ) : (
              <Empty icon={Zap} title="The buffer is empty">
                The session’s earlier messages can still be recalled.
              </Empty>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}

function Clear({ session, summary }: { session: string; summary?: string }) {
  const [asking, setAsking] = useState(false);
  const close = () => setAsking(false);
  const clear = useWrite("DELETE short-term", close);
  return (
    <>
      <button type="button" onClick={() => setAsking(true)}>
        Start afresh
      </button>
      {asking && (
        <Confirm
          title="Start this buffer afresh?"
          action="Empty the buffer"
          write={clear}
          onConfirm={() => clear.mutate({ params: { session } })}
          onClose={close}
        >
          <p>
            The next chat starts with no recent messages. They are kept, and can still be recalled.
            {summary && " This summary is discarded:"}
          </p>
          {summary && <Prose text={summary} />}
        </Confirm>
      )}
    </>
  );
}
