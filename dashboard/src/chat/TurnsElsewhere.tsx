import { useViewing } from "../api/viewing";
import { Notice } from "../components/States";
import { shorten } from "../format";
import { useRoute, visit } from "../route";
import { routeOf } from "../shell/scope";
import { openChat, useChatOpen, useChatSession } from "./pane";
import { isIn, useRunning, useTurns, type Turn } from "./turns";

/** Tells of the messages that wait for a reply, or got none, in a chat that is not on show. */
export function TurnsElsewhere() {
  const { scope, me } = useViewing();
  const { view } = useRoute();
  const [open, session, running] = [useChatOpen(), useChatSession(), useRunning()];
  const isHidden = (turn: Turn) => !(open && isIn(turn, scope, session));
  const show = (turn: Turn) => {
    visit({ ...routeOf(turn.scope), view, chat: turn.session });
    openChat();
  };
  return useTurns()
    .filter((turn) => isHidden(turn) && (me.user === null || me.user === turn.scope.user))
    .map((turn) => (
      <Notice
        key={turn.id}
        warn={!(turn.id in running)}
        action={
          <button type="button" onClick={() => show(turn)}>
            Show it
          </button>
        }
      >
        {turn.id in running ? "A reply is being written" : "A message got no reply"} in the session{" "}
        <bdi>“{shorten(turn.session, 40)}”</bdi> of <bdi>{shorten(turn.scope.user ?? "", 40)}</bdi>.
      </Notice>
    ));
}
