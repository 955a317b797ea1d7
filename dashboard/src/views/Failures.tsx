/** Background work that is failing. */

import type { FailingJob, Status } from "../api/schema";
import { Time } from "../components/parts";
import { counted } from "../format";

/** The API's `errors` end with a sentence for each job, which `Job` says in its own way. */
export const otherErrors = ({ errors = [], jobs = [] }: Partial<Pick<Status, "errors" | "jobs">>) =>
  errors.slice(0, errors.length - jobs.length);

export function Job({ job, cause, attempts, failed_at, retry_at }: FailingJob) {
  return (
    <>
      <span>
        <span className="name">{job}</span>: {cause}
      </span>
      <span className="meta">
        <span>
          Failed {counted(attempts, "time")}, last on <Time at={failed_at} />.
        </span>
        {retry_at ? (
          <span>
            It is tried again on <Time at={retry_at} />.
          </span>
        ) : (
          "The background has given up."
        )}
      </span>
    </>
  );
}
