/** The other things that are kept, which the user can read and have forgotten. */

import type { ComponentProps, ReactNode } from "react";
import { usePages } from "../api/paging";
import { useWrite } from "../api/queries";
import { Paged } from "../components/Paged";
import { Card, Prose, Time } from "../components/parts";
import { Empty, Failure } from "../components/States";
import { ForgetButton } from "../detail/Forget";
import { shorten } from "../format";
import { textOf, type Memory } from "../memories";
import { PLAIN } from "./words";

const PAGE = 20;

export const Summaries = () => (
  <Saved title="Its summaries of your conversations" pages={usePages("GET episodes", {}, PAGE)} />
);

export const Instructions = () => (
  <Saved title="How it does things for you" pages={usePages("GET procedures", {}, PAGE)} />
);

export const SavedTexts = () => (
  <Saved title="Texts and documents that it can look in" pages={usePages("GET knowledge", {}, PAGE)} />
);

export function SetAside() {
  return (
    <Saved
      title="Kept, but never used by the assistant"
      pages={usePages("GET withdrawn", {}, PAGE)}
      action={(id) => <UseAgain id={id} />}
    />
  );
}

function UseAgain({ id }: { id: string }) {
  const restore = useWrite("POST restore");
  return (
    <>
      <button type="button" onClick={() => restore.mutate({ body: { id } })}>
        Let it use this again
      </button>
      <Failure error={restore.error} />
    </>
  );
}

interface Props {
  title: string;
  pages: ComponentProps<typeof Paged<Memory>>["pages"];
  action?: (id: string) => ReactNode;
}

function Saved({ title, pages, action }: Props) {
  return (
    <Card title={title}>
      <Paged pages={pages} empty={<Empty title="There is nothing here" />}>
        {(memories) => (
          <ul className="rows stacked">
            {memories.map((memory) => (
              <li key={memory.id}>
                <Prose text={textOf(memory)} most={600} />
                <span className="meta">
                  {"role" in memory && <bdi>{PLAIN.speaker(memory)}</bdi>}
                  {"source" in memory && memory.source && <bdi>{shorten(memory.source, 80)}</bdi>}
                  <Time at={memory.at} to="day" />
                </span>
                <div className="actions">
                  {action?.(memory.id)}
                  <ForgetButton target={{ id: memory.id }} />
                </div>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
