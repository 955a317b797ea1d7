import { Zap } from "lucide-react";
import { useState } from "react";
import { useRead, useViewing } from "../api/queries";
import type { ShortTerm as Buffer } from "../api/types";
import { Messages, SessionSelect, useSessions } from "../components/Messages";
import { Card, Prose, TokenMeter } from "../components/parts";
import { Empty, Loaded } from "../components/States";

export function NoSession() {
  return (
    <Empty icon={Zap} title="No session yet">
      One starts with the first message.
    </Empty>
  );
}

export function ShortTerm() {
  const [chosen, setChosen] = useState<string>();
  return (
    <Loaded query={useSessions()}>
      {({ items: [latest] }) =>
        latest ? (
          <SessionBuffer session={chosen ?? latest.name} onChange={setChosen} />
        ) : (
          <div className="card">
            <NoSession />
          </div>
        )
      }
    </Loaded>
  );
}

function SessionBuffer({ session, onChange }: { session: string; onChange: (session: string) => void }) {
  const { me } = useViewing();
  return (
    <Card title="Buffer" aside={<SessionSelect value={session} onChange={onChange} />}>
      <Loaded query={useRead<Buffer>("short-term", { session })}>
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
