import { useQueryClient } from "@tanstack/react-query";
import { Square } from "lucide-react";
import { useEffect } from "react";
import { useRead } from "../api/queries";
import type { Message } from "../api/schema";
import { Prose } from "../components/parts";
import { Failure } from "../components/States";
import { shorten } from "../format";
import { discard, send, stop, useRunning, type Turn } from "./turns";

/** The parts of a turn that are not among the stored messages that are `shown`. */
export function Unfinished({ turn, shown, busy }: { turn: Turn; shown: Message[]; busy: boolean }) {
  const client = useQueryClient();
  const running = useRunning()[turn.id];
  const last = shown.at(-1);
  const place = shown.findIndex((message) => message.id === turn.id);
  const answered = place >= 0 && shown[place + 1]?.role === "assistant";
  const asked = place >= 0 || (last?.role === "user" && last.content === turn.text);
  const fate = useRead("GET transcript", { around: turn.id, limit: 1 }, { enabled: !running && !asked }).data?.anchor;
  const settled = !running && (answered || fate === "forgotten");
  useEffect(() => {
    if (settled) discard(turn.id);
  }, [settled, turn.id]);
  if (answered) return null;
  const which = asked && last?.content !== turn.text ? `“${shorten(turn.text, 60)}” got no reply. ` : "";
  return (
    <>
      {!asked && (
        <div className="turn user">
          <Prose text={turn.text} most={6000} />
        </div>
      )}
      {running ? (
        <div className="turn assistant writing">
          <Prose text={running.answer} most={Infinity} />
          <button type="button" className="link" onClick={() => stop(turn.id)}>
            <Square size={11} /> Stop
          </button>
        </div>
      ) : (
        <>
          <Failure error={new Error(which + turn.failure)} retry={busy ? undefined : () => send(client, turn)} />
          <button type="button" className="link" onClick={() => discard(turn.id)}>
            {asked ? "Leave it unanswered" : "Discard this message"}
          </button>
        </>
      )}
    </>
  );
}
