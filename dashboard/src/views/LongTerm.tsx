import { BookOpen, Plus, Search } from "lucide-react";
import { useState } from "react";
import { usePages, useWrite } from "../api/queries";
import type { Fact, Knowledge } from "../api/types";
import { Facts } from "../components/Facts";
import { Paged } from "../components/Paged";
import { Card, MemoryLink, Tabs, Tag, Time } from "../components/parts";
import { Empty, Failure } from "../components/States";
import { counted, shorten } from "../format";
import { useRoute } from "../route";

export function NoFacts() {
  return (
    <Empty icon={BookOpen} title="No facts yet">
      The model learns them from conversations, or you can store one with <code>remember</code>.
    </Empty>
  );
}

export function LongTerm() {
  return (
    <>
      <Tabs names={{ facts: "Facts", knowledge: "Knowledge" }} />
      {useRoute().tab === "knowledge" ? <Library /> : <FactList />}
    </>
  );
}

/** A date field reports each year on the way to 2025, from 0002 on. */
function endOf(day: string): string | null {
  return /^[1-8]\d{3}-/.test(day) ? new Date(`${day}T23:59:59.999`).toISOString() : null;
}

function FactList() {
  const [contains, setContains] = useState("");
  const [day, setDay] = useState("");
  const asOf = endOf(day);
  const pages = usePages<Fact>("facts", { contains, as_of: asOf }, 50);
  const total = pages.query.data?.total;
  const filters = (
    <>
      <input
        type="search"
        aria-label="Filter facts"
        placeholder="Filter"
        value={contains}
        onChange={(event) => setContains(event.target.value)}
      />
      <label>
        True on <input type="date" max="8999-12-31" value={day} onChange={(event) => setDay(event.target.value)} />
      </label>
    </>
  );
  return (
    <Card title={total ? counted(total, asOf ? "fact" : "current fact") : "Facts"} aside={filters}>
      <NewFact />
      <Paged pages={pages} empty={contains || asOf ? <Empty icon={Search} title="No fact matches" /> : <NoFacts />}>
        {(facts) => <Facts facts={facts} />}
      </Paged>
    </Card>
  );
}

function NewFact() {
  const [text, setText] = useState("");
  const write = useWrite(() => setText(""));
  return (
    <>
      <form
        className="inline new-fact"
        onSubmit={(event) => {
          event.preventDefault();
          write.mutate({ path: "facts", body: { text } });
        }}
      >
        <input
          aria-label="New fact"
          placeholder="Add a fact, such as “Prefers metric units”"
          dir="auto"
          required
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <button disabled={write.isPending}>
          <Plus size={15} /> Remember
        </button>
      </form>
      <Failure error={write.error} />
    </>
  );
}

function Library() {
  const pages = usePages<Knowledge>("knowledge", {}, 20);
  const total = pages.query.data?.total;
  const empty = (
    <Empty icon={BookOpen} title="No knowledge yet">
      Store reference text with <code>add_knowledge</code>, and it is searched by passage.
    </Empty>
  );
  return (
    <Card title={total ? counted(total, "reference text") : "Knowledge"}>
      <Paged pages={pages} empty={empty}>
        {(texts) => (
          <ul className="rows stacked">
            {texts.map(({ id, text, topic, source, at }) => (
              <li key={id}>
                <MemoryLink id={id} text={text} />
                <span className="meta">
                  <Tag>{topic}</Tag>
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
