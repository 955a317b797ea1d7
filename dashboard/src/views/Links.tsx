/** Making, listing and revoking the links that open a user's own page. */

import { Copy, Link } from "lucide-react";
import { useRef, useState } from "react";
import { usePages } from "../api/paging";
import { useWrite } from "../api/queries";
import type { NewToken, Revocation, TokenInfo } from "../api/schema";
import { useViewing } from "../api/viewing";
import { Confirm } from "../components/Confirm";
import { Paged } from "../components/Paged";
import { AgentTag, Card, Tag, Time } from "../components/parts";
import { Empty, Failure } from "../components/States";
import { counted } from "../format";

const HOUR = 3600;
const LIFETIMES = { "1 hour": HOUR, "1 day": 24 * HOUR, "7 days": 7 * 24 * HOUR, "30 days": 30 * 24 * HOUR };

export function Links() {
  const { scope } = useViewing();
  const [ttl, setTtl] = useState(LIFETIMES["7 days"]);
  const make = useWrite("POST tokens");
  const pages = usePages("GET tokens", {}, 25);
  const total = pages.query.data?.total ?? 0;
  const forgetMade = ({ id, all }: Revocation) => (all || id === make.data?.info.id) && make.reset();
  return (
    <>
      <Card title="Make a link">
        <div className="padded stack">
          <p className="muted">
            Whoever has the link can read, change and erase{" "}
            {scope.agent ? (
              <>
                what <bdi>{scope.agent}</bdi> sees of this user’s memory
              </>
            ) : (
              "all of this user’s memory"
            )}
            , and can chat as them through the API. They see tool results too, and what staff have added. Send it to
            them alone.
          </p>
          <div className="actions">
            <label>
              Works for
              <select value={ttl} onChange={(event) => setTtl(Number(event.target.value))}>
                {Object.entries(LIFETIMES).map(([label, seconds]) => (
                  <option key={label} value={seconds}>
                    {label}
                  </option>
                ))}
              </select>
            </label>
            <button
              type="button"
              className="primary"
              onClick={() => make.isPending || make.mutate({ body: { ttl, shared: [] } })}
            >
              <Link size={15} /> Make a link
            </button>
          </div>
          <Failure error={make.error} />
          {make.data && <Made key={make.data.info.id} made={make.data} />}
        </div>
      </Card>
      <Card
        title={total ? `${counted(total, "link or token", "links and tokens")} in use` : "Links and tokens"}
        aside={<Revoke which={{ all: true }} onDone={forgetMade} />}
      >
        <Paged pages={pages} empty={<Empty icon={Link} title="None is in use" />}>
          {(tokens) => (
            <ul className="rows">
              {tokens.map((info) => (
                <li key={info.id}>
                  <About info={info} />
                  <Revoke which={{ id: info.id }} onDone={forgetMade} />
                </li>
              ))}
            </ul>
          )}
        </Paged>
      </Card>
    </>
  );
}

function Made({ made: { token, info } }: { made: NewToken }) {
  const field = useRef<HTMLInputElement>(null);
  const [outcome, setOutcome] = useState("It is shown only now.");
  // In the fragment, which browsers send to no server and no proxy.
  const address = new URL(`remembered.html#${new URLSearchParams({ token })}`, location.href).href;
  const copy = async () => {
    field.current!.select();
    try {
      await navigator.clipboard.writeText(address);
      setOutcome("Copied.");
    } catch {
      setOutcome("This browser did not allow copying. The link is selected, so copy it from there.");
    }
  };
  return (
    <>
      <div className="inline">
        <input
          ref={field}
          aria-label="The new link"
          readOnly
          autoFocus
          value={address}
          onFocus={(e) => e.target.select()}
        />
        <button type="button" onClick={copy}>
          <Copy size={15} /> Copy
        </button>
      </div>
      <p className="muted" role="status">
        Its id is <code>{info.id}</code>. {outcome}
      </p>
    </>
  );
}

function About({ info: { id, agent, shared, issued_at, expires_at } }: { info: TokenInfo }) {
  return (
    <div className="grow">
      <code>{id}</code>
      <span className="meta">
        {issued_at && (
          <span>
            Made <Time at={issued_at} />
          </span>
        )}
        <span>
          {expires_at ? (
            <>
              Expires <Time at={expires_at} />
            </>
          ) : (
            "Never expires"
          )}
        </span>
        <AgentTag agent={agent} />
        {shared.map((name) => (
          <Tag key={name}>shared: {name}</Tag>
        ))}
      </span>
    </div>
  );
}

function Revoke({ which, onDone }: { which: Revocation; onDone: (which: Revocation) => void }) {
  const [asking, setAsking] = useState(false);
  const close = () => setAsking(false);
  const revoke = useWrite("POST tokens/revoke", () => {
    close();
    onDone(which);
  });
  return (
    <>
      <button
        type="button"
        className="danger"
        aria-label={which.id ? `Revoke ${which.id}` : undefined}
        onClick={() => setAsking(true)}
      >
        {which.all ? "Revoke all" : "Revoke"}
      </button>
      {asking && (
        <Confirm
          title={which.all ? "Revoke all of this user’s links and tokens?" : "Revoke this link?"}
          action="Revoke for good"
          danger
          write={revoke}
          onConfirm={() => revoke.mutate({ body: which })}
          onClose={close}
        >
          <p>
            {which.all
              ? "They stop working at once, including any that their apps use, listed or not."
              : "It stops working at once."}{" "}
            The memory stays as it is.
          </p>
        </Confirm>
      )}
    </>
  );
}
