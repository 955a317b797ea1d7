/** Costs and failing work across users. */

import { CircleCheck, Search } from "lucide-react";
import { usePages } from "../api/paging";
import type { Overview, Spending } from "../api/schema";
import { Paged } from "../components/Paged";
import { Card, Prose, Tag } from "../components/parts";
import { Empty } from "../components/States";
import { Table } from "../components/Table";
import { counted, number, shorten } from "../format";
import { RouteInput } from "../forms/RouteInput";
import { href, useRoute } from "../route";
import { Job, otherErrors } from "./Failures";
import { Retry } from "./Retry";

export const SPENT = ["Calls", "Input tokens", "Output tokens"];
export const figuresOf = (spent: Spending) => [spent.calls, spent.input_tokens, spent.output_tokens].map(number);

function Whose({ of: { name, is_shared } }: { of: Overview }) {
  return (
    <a className="link" dir="auto" href={href({ [is_shared ? "memory" : "user"]: name, view: "costs" })}>
      {shorten(name, 80)}
    </a>
  );
}

export function AllCosts() {
  const failing = usePages("GET overview/failing", {}, 10, { cursor: "after", field: "subpage", ofServer: true });
  const users = usePages("GET overview", { contains: useRoute().q }, 25, { ofServer: true });
  const scopes = failing.query.data?.items.map(({ name, is_shared }) =>
    is_shared ? { shared_memory: name } : { user: name },
  );
  const total = users.query.data?.total;
  return (
    <>
      <Card title="Failing work">
        <Paged pages={failing} empty={<Empty icon={CircleCheck} title="No background job is failing" />}>
          {(found) => (
            <ul className="rows stacked">
              {found.map((each) => (
                <li key={`${each.is_shared} ${each.name}`}>
                  <span>
                    <Whose of={each} /> {each.is_shared && <Tag>shared</Tag>}
                  </span>
                  {otherErrors(each).map((error) => (
                    <Prose key={error} text={error} most={600} />
                  ))}
                  {each.jobs?.map((job, place) => (
                    <Job key={place} {...job} />
                  ))}
                </li>
              ))}
            </ul>
          )}
        </Paged>
        <Retry scopes={scopes ?? []} />
      </Card>
      <Card
        title={total ? counted(total, "user") : "Users"}
        aside={<RouteInput field="q" aria-label="Filter users" placeholder="Filter" />}
      >
        <Paged pages={users} empty={<Empty icon={Search} title="No user matches" />}>
          {(found) => (
            <Table
              heads={["User", ...SPENT]}
              rows={found.map((each) => [<Whose of={each} />, ...figuresOf(each.total)])}
            />
          )}
        </Paged>
      </Card>
    </>
  );
}
