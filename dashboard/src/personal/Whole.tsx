import { Download } from "lucide-react";
import { useState } from "react";
import { useRead } from "../api/queries";
import { useViewing } from "../api/viewing";
import { Card } from "../components/parts";
import { Failure, Notice } from "../components/States";
import { useDownload } from "../components/useDownload";
import { EraseButton } from "../detail/Erase";
import { counted } from "../format";
import { PLAIN } from "./words";

/** Downloading or erasing all of it. */
export function Whole() {
  const { me } = useViewing();
  const others = useRead("GET status").data?.items;
  const download = useDownload("what-the-assistant-remembers.json");
  const [erased, setErased] = useState(false);
  const what = me.agent ? "what this assistant saved" : "everything";
  return (
    <Card title="All of it at once">
      <div className="padded stack">
        <p className="muted">
          You can save a copy as a file, or erase {what}. You will see what goes before anything is erased.
          {me.agent && " What it shares with your other assistants stays, unless you have it forgotten one by one."}
          {!!others && ` The copy also has ${counted(others, ...PLAIN.nouns.items)}, which this page does not list.`}
        </p>
        <div className="actions">
          <button type="button" onClick={() => download.isPending || download.mutate()}>
            <Download size={15} /> {download.isPending ? "Preparing…" : "Download a copy"}
          </button>
          <EraseButton title={`Erase ${what}?`} word="erase" onDone={() => setErased(true)}>
            Erase {what}
          </EraseButton>
        </div>
        <Failure error={download.error} />
        {erased && <Notice>It has been erased. If you talk to the assistant again, it starts to remember anew.</Notice>}
      </div>
    </Card>
  );
}
