/** The frame around a memory's views. */

import { MessageSquare } from "lucide-react";
import { useEffect, useRef } from "react";
import { flushSync } from "react-dom";
import { useLive, type Connection } from "../api/live";
import { useRead } from "../api/queries";
import { useViewing } from "../api/viewing";
import { Chat } from "../chat/Chat";
import { closeChat, openChat, useChatOpen } from "../chat/pane";
import { TurnsElsewhere } from "../chat/TurnsElsewhere";
import { Loaded, Notice } from "../components/States";
import { Detail } from "../detail/Detail";
import { Given } from "../detail/Given";
import { useRoute } from "../route";
import { knownZone, Zone } from "../time";
import { VIEWS } from "../views";
import { Sidebar } from "./Sidebar";

const WARNINGS: Partial<Record<Connection, string>> = {
  offline: "The server cannot be reached, so this may be out of date. Reconnecting…",
  "store failing": "The server cannot read its store, so this may be out of date.",
};

export function Shell() {
  const viewing = useViewing();
  const route = useRoute();
  const connection = useLive();
  const status = useRead("GET status");
  const chatting = useChatOpen() && !viewing.isShared;
  const chatButton = useRef<HTMLButtonElement>(null);
  const main = useRef<HTMLElement>(null);
  const views = VIEWS.filter(({ offered }) => offered?.(viewing) ?? true);
  const view = views.find(({ name }) => name === route.view) ?? VIEWS[0];
  const zone = knownZone(status.data?.timezone);
  const leaveChat = () => {
    flushSync(closeChat);
    chatButton.current?.focus();
  };
  useEffect(() => {
    document.title = `${view.title} · agent-memory`;
    main.current?.scrollTo(0, 0);
  }, [view]);
  return (
    <Zone value={zone}>
      <div className={`shell ${chatting ? "chatting" : ""}`}>
        <button type="button" className="skip" onClick={() => main.current?.focus()}>
          Skip to content
        </button>
        <Sidebar views={views} current={view} connection={connection} />
        <main ref={main} tabIndex={-1}>
          <div className={`view ${view.name}`}>
            <header>
              <div>
                <h1>{view.title}</h1>
                <p className="muted">{view.about}</p>
              </div>
              {!viewing.isShared && (
                <button
                  type="button"
                  ref={chatButton}
                  aria-expanded={chatting}
                  onClick={chatting ? closeChat : openChat}
                >
                  <MessageSquare size={15} /> Chat
                </button>
              )}
            </header>
            {WARNINGS[connection] && <Notice warn>{WARNINGS[connection]}</Notice>}
            <TurnsElsewhere />
            {/* No date is shown until its zone is known. */}
            {status.data ? <view.Body /> : <Loaded query={status}>{() => null}</Loaded>}
            {status.data && <p className="zone">Dates and times are in {zone}.</p>}
          </div>
        </main>
        {chatting && <Chat onClose={leaveChat} />}
        {route.open ? <Detail id={route.open} from={route.from} /> : route.given && <Given id={route.given} />}
      </div>
    </Zone>
  );
}
