import { CircleCheck, Coins } from "lucide-react";
import { useRead } from "../api/queries";
import type { FailingJob, Spending, Status } from "../api/schema";
import { useViewing } from "../api/viewing";
import { Tabs } from "../components/links";
import { Card, Figures } from "../components/parts";
import { Empty, Loaded } from "../components/States";
import { Table } from "../components/Table";
import { number } from "../format";
import { useRoute } from "../route";
import { AllCosts, figuresOf, SPENT } from "./AllCosts";
import { Job } from "./Failures";
import { Learning } from "./Learning";
import { Retry } from "./Retry";

export function Costs() {
  const { isMain } = useViewing();
  const { tab } = useRoute();
  const status = useRead("GET status");
  return (
    <>
      {isMain && <Tabs names={{ one: "This memory", all: "All users" }} />}
      {isMain && tab === "all" ? (
        <AllCosts />
      ) : (
        <Loaded query={status}>
          {(found) => (
            <>
              <Learning status={found} />
              <div className="columns">
                <Spent total={found} byJob={found.spending} />
                <div className="stack">
                  <Jobs jobs={found.jobs} />
                  <Proposals status={found} />
                </div>
              </div>
            </>
          )}
        </Loaded>
      )}
    </>
  );
}

function Spent({ total, byJob }: { total: Spending; byJob: Status["spending"] }) {
  const figures = figuresOf(total);
  return (
    <Card title="Model calls" aside="Failed ones included">
      {total.calls ? (
        <>
          <Figures figures={Object.fromEntries(SPENT.map((name, place) => [name, figures[place]!]))} />
          <Table
            heads={["Job", ...SPENT]}
            rows={Object.entries(byJob).map(([job, spent]) => [job, ...figuresOf(spent)])}
          />
        </>
      ) : (
        <Empty icon={Coins} title="No model has been called" />
      )}
    </Card>
  );
}

function Jobs({ jobs }: { jobs: FailingJob[] }) {
  const { scope } = useViewing();
  return (
    <Card title="Failing jobs">
      {!jobs.length && <Empty icon={CircleCheck} title="No background job is failing" />}
      <ul className="rows stacked">
        {jobs.map((job, place) => (
          <li key={place}>
            <Job {...job} />
          </li>
        ))}
      </ul>
      <Retry scopes={jobs.length ? [scope] : []} />
    </Card>
  );
}

function Proposals({ status: { dropped, quoted } }: { status: Status }) {
  const rowsOf = (outcome: string, counts: Record<string, number>) =>
    Object.entries(counts).map(([reason, count]) => [outcome, reason, number(count)]);
  const rows = [...rowsOf("Not kept", dropped), ...rowsOf("Kept in the user’s words", quoted)];
  return (
    rows.length > 0 && (
      <Card title="Facts that the model proposed, and that failed a check">
        <Table heads={["Outcome", "Reason", "Facts"]} words={2} rows={rows} />
      </Card>
    )
  );
}
