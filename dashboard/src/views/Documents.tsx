import { FileText, Upload } from "lucide-react";
import { useRef, useState } from "react";
import { usePages } from "../api/paging";
import { useRead, useWrite } from "../api/queries";
import { ViewLink } from "../components/links";
import { Paged } from "../components/Paged";
import { AgentTag, Card, Tag, Time } from "../components/parts";
import { Empty, Failure, Notice } from "../components/States";
import { ForgetButton } from "../detail/Forget";
import { counted } from "../format";
import { useDraft } from "../kept";

const sectionsOf = (key: string) => ({ view: "long-term", tab: "knowledge", key });

export function Documents() {
  const pages = usePages("GET documents", {}, 25);
  const total = pages.query.data?.total;
  const empty = (
    <Empty icon={FileText} title="No documents yet">
      Upload a Markdown, text, HTML or PDF file of up to 8 MiB.
    </Empty>
  );
  return (
    <Card title={total ? counted(total, "document") : "Documents"}>
      <UploadForm />
      <Paged pages={pages} empty={empty}>
        {(documents) => (
          <ul className="rows">
            {documents.map(({ key, sections, topic, agent, at }) => (
              <li key={JSON.stringify([key, agent])}>
                <ViewLink className="prose opens" to={sectionsOf(key)}>
                  <bdi>{key}</bdi>
                </ViewLink>
                <span className="meta">
                  {topic && <Tag>{topic}</Tag>}
                  <AgentTag agent={agent} />
                  <span>{counted(sections, "section")}</span>
                  <Time at={at} to="day" />
                  <ForgetButton link target={{ key }} />
                </span>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}

function UploadForm() {
  const [file, setFile] = useState<File>();
  const [topic = "", setTopic] = useDraft<string>("document topic");
  const chooser = useRef<HTMLInputElement>(null);
  const upload = useWrite("POST documents/upload", () => {
    if (chooser.current) chooser.current.value = "";
    setFile(undefined);
  });
  const stored = useRead("GET knowledge", { key: file?.name, limit: 1 }, { enabled: !!file });
  const replaced = file && stored.data?.total;
  const ready = !upload.isPending && !(file && (stored.isPending || stored.isPlaceholderData));
  return (
    <form
      className="padded stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (file && ready) upload.mutate({ params: { name: file.name, topic: topic || null }, body: file });
      }}
    >
      <div className="actions">
        <input
          ref={chooser}
          type="file"
          aria-label="Document"
          required
          onChange={(e) => setFile(e.target.files?.[0])}
        />
        <input
          aria-label="Topic"
          placeholder="Topic, if any"
          value={topic}
          onChange={(e) => setTopic(e.target.value)}
        />
        <button aria-disabled={!ready}>
          <Upload size={15} /> {upload.isPending ? "Uploading…" : replaced ? "Replace" : "Upload"}
        </button>
      </div>
      {!!replaced && (
        <Notice
          warn
          action={
            <ViewLink className="button" to={sectionsOf(file.name)}>
              Read it
            </ViewLink>
          }
        >
          This replaces the stored document of that name, which has {counted(replaced, "section")}.
        </Notice>
      )}
      <Failure error={upload.error} />
      {upload.data && !file && (
        <Notice warn={upload.data.warnings.length > 0}>
          <bdi>{upload.data.key}</bdi> is stored, in {counted(upload.data.sections, "section")}.{" "}
          {upload.data.warnings.join(" ")}
        </Notice>
      )}
    </form>
  );
}
