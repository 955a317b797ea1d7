/** The frame around a user's views. */

import { ChevronsUpDown, LogOut, MessageSquare, TriangleAlert } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { useLive, type Connection } from "../api/live";
import { useRead, useViewing } from "../api/queries";
import { setToken } from "../api/token";
import { Dialog } from "../components/Dialog";
import { Detail } from "../detail/Detail";
import icon from "../icon.svg";
import { href, useRoute } from "../route";
import { VIEWS } from "../views";
import { Chat } from "./Chat";
import { UserSearch } from "./UserSearch";

const CONNECTION: Record<Connection, { label: string; warning?: string }> = {
  connecting: { label: "Connecting" },
  live: { label: "Live" },
  offline: { label: "Offline", warning: "The server cannot be reached, so this may be out of date. Reconnecting…" },
  "store failing": { label: "Paused", warning: "The server cannot read its store, so this may be out of date." },
  refused: { label: "Refused" },
};

export function Brand() {
  return (
    <div className="brand">
      <img src={icon} alt="" width={22} height={22} />
      <span>agent-memory</span>
    </div>
  );
}

export function Shell() {
  const { user } = useViewing();
  const route = useRoute();
  const connection = useLive(user);
  const [chatting, setChatting] = useState(false);
  const chatButton = useRef<HTMLButtonElement>(null);
  const main = useRef<HTMLElement>(null);
  const view = VIEWS.find(({ name }) => name === route.view) ?? VIEWS[0];
  const { label, warning } = CONNECTION[connection];
  useRead("status"); // Several views show it, so it is kept between them.
  useEffect(() => {
    document.title = `${view.title} · agent-memory`;
    main.current?.scrollTo(0, 0);
  }, [view]);
  return (
    <div className={`shell ${chatting ? "chatting" : ""}`}>
      <button type="button" className="skip" onClick={() => main.current?.focus()}>
        Skip to content
      </button>
      <div className="sidebar">
        <Brand />
        <UserButton />
        <nav aria-label="Views">
          {VIEWS.map(({ name, title, icon: Icon, group }) => (
            <div key={name} className={name}>
              {group && <span className="group">{group}</span>}
              <a href={href({ user, view: name })} aria-current={name === view.name ? "page" : undefined}>
                <Icon size={16} /> {title}
              </a>
            </div>
          ))}
        </nav>
        <footer>
          <span className={`connection ${connection}`} role="status">
            {label}
          </span>
          <button type="button" className="icon" aria-label="Sign out" title="Sign out" onClick={() => setToken(null)}>
            <LogOut size={16} />
          </button>
        </footer>
      </div>
      <main ref={main} tabIndex={-1}>
        <div className={`view ${view.name}`}>
          <header>
            <div>
              <h1>{view.title}</h1>
              <p className="muted">{view.about}</p>
            </div>
            <button type="button" ref={chatButton} aria-expanded={chatting} onClick={() => setChatting(!chatting)}>
              <MessageSquare size={15} /> Chat
            </button>
          </header>
          {warning && (
            <div className="notice warn" role="alert">
              <TriangleAlert size={16} />
              <p>{warning}</p>
            </div>
          )}
          <view.Body />
        </div>
      </main>
      <Chat
        open={chatting}
        onClose={() => {
          setChatting(false);
          chatButton.current?.focus();
        }}
      />
      {route.open && <Detail id={route.open} />}
    </div>
  );
}

function UserButton() {
  const { user, me } = useViewing();
  const [choosing, setChoosing] = useState(false);
  const close = () => setChoosing(false);
  return (
    <>
      <button
        type="button"
        className="whose"
        aria-label={`User: ${user}`}
        aria-haspopup="dialog"
        title={user}
        disabled={me.user === user}
        onClick={() => setChoosing(true)}
      >
        <span className="avatar">{[...user][0]}</span>
        <bdi>{user}</bdi>
        {me.user !== user && <ChevronsUpDown size={15} />}
      </button>
      {choosing && (
        <Dialog title="Choose a user" onClose={close}>
          <UserSearch onChosen={close} />
        </Dialog>
      )}
    </>
  );
}
