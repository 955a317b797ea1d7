import type { Message } from "../api/schema";
import { PanelLink } from "../components/links";
import { AgentTag, Tag } from "../components/parts";

export function MessageLinks({ message }: { message: Message }) {
  return (
    <>
      {message.withdrawn_at && <Tag tone="warn">withdrawn</Tag>}
      <AgentTag agent={message.agent} />
      {message.role === "assistant" && <PanelLink to={{ given: message.id }}>What it was given</PanelLink>}
      <PanelLink to={{ open: message.id }}>Details</PanelLink>
    </>
  );
}
