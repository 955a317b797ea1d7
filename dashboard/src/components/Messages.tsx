import type { Message } from "../api/schema";
import { wordsOf } from "../memories";
import { MemoryLink } from "./links";
import { AgentTag, Tag, Time } from "./parts";

export function Messages({ messages, brief = false }: { messages: Message[]; brief?: boolean }) {
  return (
    <ul className={`rows messages ${brief ? "brief" : ""}`}>
      {messages.map((message) => (
        <li key={message.id}>
          <bdi className={`speaker ${message.role}`} title={message.role}>
            {message.name ?? message.role}
          </bdi>
          <MemoryLink memory={{ ...message, kind: "message" }} text={wordsOf(message)} />
          {!brief && (
            <span className="meta">
              {message.withdrawn_at && <Tag tone="warn">withdrawn</Tag>}
              <AgentTag agent={message.agent} />
              <bdi className="session">{message.session}</bdi>
              <Time at={message.at} />
            </span>
          )}
        </li>
      ))}
    </ul>
  );
}
