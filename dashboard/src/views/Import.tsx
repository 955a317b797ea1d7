import { Upload } from "lucide-react";
import { useState } from "react";
import { useWrite } from "../api/queries";
import type { ImportReport } from "../api/schema";
import { useViewing } from "../api/viewing";
import { Card } from "../components/parts";
import { Failure } from "../components/States";
import { number } from "../format";
import { useDraft } from "../kept";

export function Import() {
  const { isMain } = useViewing();
  const [file, setFile] = useState<File>();
  const [source = "", setSource] = useDraft<string>("import source");
  const take = useWrite("POST import");
  const submit = (chosen: File) => {
    const type = isMain ? "application/octet-stream" : "application/json";
    take.mutate({ params: { source_user: source || null }, body: new Blob([chosen], { type }) });
  };
  return (
    <Card title="Import">
      <form
        className="padded stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (file && !take.isPending) submit(file);
        }}
      >
        <p className="muted">
          Adds an export, ours or another tool’s, as {isMain ? "JSON or a zip" : "JSON"}. What is already stored is not
          stored twice.
        </p>
        <input type="file" aria-label="Export to import" required onChange={(e) => setFile(e.target.files?.[0])} />
        <div className="inline">
          <input
            aria-label="Whose to take, if the file has several users"
            placeholder="Whose, if it has several users"
            value={source}
            onChange={(event) => setSource(event.target.value)}
          />
          <button aria-disabled={take.isPending}>
            <Upload size={15} /> {take.isPending ? "Importing…" : "Import"}
          </button>
        </div>
        <Failure error={take.error} />
        {take.data && <Report {...take.data} />}
      </form>
    </Card>
  );
}

function Report({ format, added, updated, unchanged, skipped, notes }: ImportReport) {
  const tally = (counts: Record<string, number>) =>
    Object.entries(counts)
      .map(([kind, count]) => `${kind}: ${number(count)}`)
      .join(", ");
  const lines = [
    ["Format", format],
    ["Added", tally(added) || "nothing"],
    ["Updated", tally(updated)],
    ["Already stored", tally(unchanged)],
    ...skipped.map(({ kind, count, reason, places }) => [
      "Skipped",
      `${kind}: ${number(count)}, ${reason} (first: ${places[0]})`,
    ]),
    ...notes.map((note) => ["Note", note]),
  ];
  return (
    <div className="detail" role="status">
      <dl>
        {lines.map(
          ([name, value], place) =>
            value && (
              <div key={place}>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
    </div>
  );
}
