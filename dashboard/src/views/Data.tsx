/** What is done to a memory as a whole. */

import { Download } from "lucide-react";
import { useState } from "react";
import { useRead, useWrite } from "../api/queries";
import { useViewing } from "../api/viewing";
import { Card } from "../components/parts";
import { Failure, Notice } from "../components/States";
import { useDownload } from "../components/useDownload";
import { EraseButton } from "../detail/Erase";
import { useFollowing } from "../forms/useFollowing";
import { Import } from "./Import";

export function Data() {
  return (
    <div className="columns">
      <Export />
      <Import />
      <TimeZone />
      <Erasure />
    </div>
  );
}

function Export() {
  const { name, scope } = useViewing();
  const download = useDownload(`memory-${name.replace(/[^\p{L}\p{N}@._-]+/gu, "-").slice(0, 60)}.json`);
  return (
    <Card title="Export">
      <div className="padded stack">
        <p className="muted">
          Saves {scope.agent ? "what this agent sees" : "all four layers"} as one JSON file, which can be imported
          again.
        </p>
        <div className="actions">
          <button type="button" onClick={() => download.isPending || download.mutate()}>
            <Download size={15} /> {download.isPending ? "Exporting…" : "Export"}
          </button>
        </div>
        <Failure error={download.error} />
      </div>
    </Card>
  );
}

function TimeZone() {
  const stored = useRead("GET status").data?.timezone ?? "";
  const [name, setName] = useFollowing(stored);
  const set = useWrite("PUT timezone");
  return (
    <Card title="Time zone">
      <form
        className="padded stack"
        onSubmit={(event) => {
          event.preventDefault();
          set.mutate({ body: { name: name.trim() } });
        }}
      >
        <p className="muted">
          Dates are read and shown in this zone, here and in prompts. Until one is set, it is UTC.
        </p>
        <div className="inline">
          <input
            aria-label="Time zone"
            placeholder="Europe/Paris"
            list="zones"
            required
            value={name}
            onChange={(e) => setName(e.target.value)}
          />
          <datalist id="zones">
            {Intl.supportedValuesOf("timeZone").map((zone) => (
              <option key={zone} value={zone} />
            ))}
          </datalist>
          <button>Set</button>
        </div>
        <Failure error={set.error} />
        {set.isSuccess && name === stored && <Notice>The zone is now {stored}.</Notice>}
      </form>
    </Card>
  );
}

function Erasure() {
  const { name, scope, isShared } = useViewing();
  const [erased, setErased] = useState(false);
  const what = scope.agent ? "this agent’s memories" : isShared ? "this shared memory" : "this user";
  return (
    <Card title="Erase">
      <div className="padded stack">
        <p className="muted">
          {scope.agent
            ? "Removes what this agent recorded, and what rests on it. The common memories stay."
            : "Removes everything from every read and from the disk."}{" "}
          You see all of it first.{!isShared && " The user’s links keep working until you revoke them."}
        </p>
        <div className="actions">
          <EraseButton title={`Erase ${what}?`} word={name} onDone={() => setErased(true)}>
            Erase {what}
          </EraseButton>
        </div>
        {erased && <Notice>It has been erased.</Notice>}
      </div>
    </Card>
  );
}
