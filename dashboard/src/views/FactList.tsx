import { BookOpen, Search } from "lucide-react";
import { use } from "react";
import { usePages } from "../api/paging";
import type { Fact, FactEntry } from "../api/schema";
import { Facts, stateOf } from "../components/Facts";
import { Paged } from "../components/Paged";
import { Card } from "../components/parts";
import { Empty } from "../components/States";
import { counted } from "../format";
import { RouteInput } from "../forms/RouteInput";
import { go, href, useRoute } from "../route";
import { endOf, Zone } from "../time";
import { NewFact } from "./NewFact";

const STATES = ["current", "planned", "ended", "withdrawn", "all"] as const;

export function NoFacts() {
  return (
    <Empty icon={BookOpen} title="No current facts">
      The model learns them from conversations, or you can add one.
    </Empty>
  );
}

export function FactList() {
  const route = useRoute();
  const as_of = endOf(route.day, use(Zone));
  const state = STATES.find((each) => each === route.state) ?? "current";
  const contains = route.q?.trim();
  const pages = usePages(
    as_of ? "GET facts" : "GET facts/all",
    as_of ? { contains, as_of } : { contains, state: state === "all" ? undefined : state },
    50,
  );
  const total = pages.query.data?.total;
  const filters = (
    <>
      <RouteInput field="q" aria-label="Filter facts" placeholder="Filter" />
      <select
        aria-label="State"
        disabled={!!as_of}
        value={as_of ? "all" : state}
        onChange={(event) => go({ state: event.target.value, page: undefined })}
      >
        {STATES.map((each) => (
          <option key={each} value={each}>
            {each[0]!.toUpperCase() + each.slice(1)}
          </option>
        ))}
      </select>
      <label>
        True on <RouteInput field="day" type="date" max="8999-12-31" />
      </label>
    </>
  );
  const narrowed = as_of || state !== "all";
  const empty = (
    <Empty
      icon={contains ? Search : BookOpen}
      title={contains || as_of ? "No fact matches" : `No ${narrowed ? `${state} ` : ""}facts`}
    >
      {narrowed && (
        <a className="link" href={href({ ...route, state: "all", day: undefined })}>
          Look among all facts, including those that have ended
        </a>
      )}
    </Empty>
  );
  return (
    <Card title={total ? counted(total, as_of || state === "all" ? "fact" : `${state} fact`) : "Facts"} aside={filters}>
      <NewFact />
      <Paged<Fact | FactEntry> pages={pages} empty={empty}>
        {(items) => (
          <Facts entries={items.map((item) => ("fact" in item ? item : { fact: item, state: stateOf(item) }))} />
        )}
      </Paged>
    </Card>
  );
}
