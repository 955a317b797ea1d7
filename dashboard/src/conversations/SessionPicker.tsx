import { ChevronsUpDown } from "lucide-react";
import { useState, type ReactNode } from "react";
import { useRead } from "../api/queries";
import { Dialog } from "../components/Dialog";
import { Loaded } from "../components/States";
import { ConversationFacts, useNamedFirst } from "./ConversationList";

interface Props {
  value: string | undefined;
  onChange: (session: string | undefined) => void;
  /** The label of the choice of no one session, if that is offered. */
  all?: string;
  /** Offer a name that has no messages yet. */
  canStart?: boolean;
}

const STEP = 20;
const MOST = 1000;

/** Choose among any number of sessions, by name or by what was said in them. */
export function SessionPicker(props: Props) {
  const [choosing, setChoosing] = useState(false);
  const label = props.value ?? props.all;
  const choose = (session: string | undefined) => {
    setChoosing(false);
    props.onChange(session);
  };
  return (
    <>
      <button
        type="button"
        className="picker"
        aria-label={`Session: ${label}`}
        aria-haspopup="dialog"
        onClick={() => setChoosing(true)}
      >
        <bdi>{label}</bdi>
        <ChevronsUpDown size={15} />
      </button>
      {choosing && (
        <Dialog title="Choose a session" onClose={() => setChoosing(false)}>
          <Choices {...props} onChange={choose} />
        </Dialog>
      )}
    </>
  );
}

function Choices({ onChange, all, canStart }: Props) {
  const [typed, setTyped] = useState("");
  const [limit, setLimit] = useState(STEP);
  const name = typed.trim();
  const found = useRead("GET conversations", { contains: name, limit });
  const namedFirst = useNamedFirst(name);
  const choice = (session: string | undefined, label: string, more?: ReactNode) => (
    <li key={session ?? ""}>
      <button type="button" onClick={() => onChange(session)}>
        <bdi>{label}</bdi>
        {more}
      </button>
    </li>
  );
  return (
    <div className="choices">
      <input
        data-first
        aria-label="Find a session"
        placeholder="A name, or words that were said"
        autoComplete="off"
        maxLength={500}
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      <Loaded query={found}>
        {({ items, next }) => (
          <ul>
            {all && !name && choice(undefined, all)}
            {namedFirst(items).map((each) =>
              choice(each.session, each.session, <ConversationFacts conversation={each} />),
            )}
            {!items.length && (
              <li className="muted">{name ? "No session matches." : "No session has messages yet."}</li>
            )}
            {canStart && name && namedFirst(items)[0]?.session !== name && choice(name, `Start a new session: ${name}`)}
            {next && limit < MOST && (
              <li>
                <button type="button" className="muted" onClick={() => setLimit(Math.min(MOST, 2 * limit))}>
                  Show more
                </button>
              </li>
            )}
          </ul>
        )}
      </Loaded>
    </div>
  );
}
