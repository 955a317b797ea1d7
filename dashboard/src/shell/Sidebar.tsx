import { ChevronsUpDown, Library, LogOut } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { Connection } from "../api/live";
import { useViewing } from "../api/viewing";
import { Dialog } from "../components/Dialog";
import { frameOf, href, useRoute } from "../route";
import type { View } from "../views";
import { Brand } from "./Gate";
import { MemorySearch } from "./MemorySearch";
import { ScopeButton } from "./ScopeButton";
import { signOut } from "./tabs";

const LABELS: Record<Connection, string> = {
  connecting: "Connecting",
  live: "Live",
  offline: "Offline",
  "store failing": "Paused",
  refused: "Refused",
};

export function Sidebar({ views, current, connection }: { views: View[]; current: View; connection: Connection }) {
  const frame = frameOf(useRoute());
  const menu = useRef<HTMLElement>(null);
  useEffect(() => {
    // On a phone it is one row. scrollIntoView would move the place from which Tab starts.
    const link = menu.current!.querySelector<HTMLElement>("[aria-current]")!;
    menu.current!.scrollLeft = link.offsetLeft - (menu.current!.clientWidth - link.clientWidth) / 2;
  }, [current]);
  return (
    <div className="sidebar">
      <Brand />
      <div className="who">
        <OwnerButton />
        {!useViewing().isShared && <ScopeButton />}
      </div>
      <nav ref={menu} aria-label="Views">
        {views.map(({ name, title, icon: Icon, group }, place) => (
          <div key={name} className={name}>
            {group !== views[place - 1]?.group && <span className="group">{group}</span>}
            <a href={href({ ...frame, view: name })} aria-current={name === current.name ? "page" : undefined}>
              <Icon size={16} /> {title}
            </a>
          </div>
        ))}
      </nav>
      <footer>
        <span className={`connection ${connection}`} role="status">
          <span>{LABELS[connection]}</span>
        </span>
        <button type="button" className="icon" aria-label="Sign out" title="Sign out" onClick={signOut}>
          <LogOut size={16} />
        </button>
      </footer>
    </div>
  );
}

function OwnerButton() {
  const { name, isMain, isShared } = useViewing();
  const [choosing, setChoosing] = useState(false);
  const close = () => setChoosing(false);
  return (
    <>
      <button
        type="button"
        className="whose"
        aria-label={`${isShared ? "Shared memory" : "User"}: ${name}`}
        aria-haspopup="dialog"
        title={name}
        disabled={!isMain}
        onClick={() => setChoosing(true)}
      >
        {isShared ? <Library size={20} /> : <span className="avatar">{[...name][0]}</span>}
        <bdi>{name}</bdi>
        {isMain && <ChevronsUpDown size={15} />}
      </button>
      {choosing && (
        <Dialog title="Choose a memory" onClose={close}>
          <MemorySearch onChosen={close} />
        </Dialog>
      )}
    </>
  );
}
