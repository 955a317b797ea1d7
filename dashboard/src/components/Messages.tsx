import { useRead } from "../api/queries";
import type { Message, Page, Session } from "../api/types";
import { shorten } from "../format";
import { MemoryLink, Time } from "./parts";

export const wordsOf = ({ content, tool_calls }: Message) =>
  [content, ...tool_calls.map((call) => `${call.name}(${JSON.stringify(call.args)})`)].filter(Boolean).join("\n");

export function Messages({ messages, brief = false }: { messages: Message[]; brief?: boolean }) {
  return (
    <ul className={`rows messages ${brief ? "brief" : ""}`}>
      {messages.map((message) => (
        <li key={message.id}>
          <bdi className={`speaker ${message.role}`} title={message.role}>
            {message.name ?? message.role}
          </bdi>
          <MemoryLink id={message.id} text={wordsOf(message)} />
          {!brief && (
            <span className="meta">
              <bdi className="session">{message.session}</bdi>
              <Time at={message.at} />
            </span>
          )}
        </li>
      ))}
    </ul>
  );
}

/** The sessions that were active most recently. */
export const useSessions = () => useRead<Page<Session>>("sessions", { limit: 500 });

interface SelectProps {
  value: string;
  onChange: (session: string) => void;
  /** A choice that is offered whether or not it has messages. No session has the empty name. */
  extra?: { value: string; label: string };
}

export function SessionSelect({ value, onChange, extra }: SelectProps) {
  const stored = useSessions().data?.items.map((session) => session.name) ?? [];
  const names = [...new Set([...stored, value])].filter((name) => name !== extra?.value);
  return (
    <select aria-label="Session" value={value} onChange={(event) => onChange(event.target.value)}>
      {extra && <option value={extra.value}>{extra.label}</option>}
      {names.map((name) => (
        <option key={name} value={name}>
          {shorten(name, 60)}
        </option>
      ))}
    </select>
  );
}
