import { BookOpen, Plus, X } from "lucide-react";
import { usePages } from "../api/paging";
import { useWrite } from "../api/queries";
import { MemoryLink } from "../components/links";
import { Paged } from "../components/Paged";
import { AgentTag, Card, Tag, Time } from "../components/parts";
import { Empty } from "../components/States";
import { KNOWLEDGE } from "../detail/KnowledgeDetail";
import { counted, shorten } from "../format";
import { EditButton, Editor } from "../forms/Editor";
import { METADATA, objectIn, type Values } from "../forms/Fields";
import { href, useRoute } from "../route";

const NEW = "new knowledge";

export function KnowledgeList() {
  const route = useRoute();
  const pages = usePages("GET knowledge", { key: route.key }, 20);
  const add = useWrite("POST knowledge");
  const save = ({ text = "", topic, source, metadata }: Values) =>
    add.mutateAsync({
      body: { text, topic: topic || null, source: source || null, metadata: objectIn(metadata, "Metadata") },
    });
  const total = pages.query.data?.total ?? 0;
  const title = route.key
    ? `${shorten(route.key, 80)}: ${counted(total, "section")}`
    : total
      ? counted(total, "reference text")
      : "Knowledge";
  const control = route.key ? (
    <a className="button" href={href({ ...route, key: undefined, page: undefined })}>
      <X size={15} /> Show all
    </a>
  ) : (
    <EditButton name={NEW}>
      <Plus size={15} /> Add a text
    </EditButton>
  );
  const empty = (
    <Empty icon={BookOpen} title={route.key ? "This document is gone" : "No knowledge yet"}>
      Add a reference text or upload a document, and it is searched by passage.
    </Empty>
  );
  return (
    <Card title={<bdi>{title}</bdi>} aside={control}>
      {!route.key && <Editor name={NEW} fields={[...KNOWLEDGE, METADATA]} save={save} />}
      <Paged pages={pages} empty={empty}>
        {(texts) => (
          <ul className="rows stacked">
            {texts.map(({ id, text, topic, source, at, agent, metadata: { heading } }) => (
              <li key={id}>
                {typeof heading === "string" && <bdi className="name">{shorten(heading, 200)}</bdi>}
                <MemoryLink memory={{ id }} text={text} />
                <span className="meta">
                  {topic && <Tag>{topic}</Tag>}
                  <AgentTag agent={agent} />
                  {source && <bdi>{shorten(source, 80)}</bdi>}
                  <Time at={at} to="day" />
                </span>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
