import { useRead } from "../api/queries";
import type { Status } from "../api/schema";
import { Tabs } from "../components/links";
import { useRoute } from "../route";
import { Instructions, SavedTexts, SetAside, Summaries } from "./Saved";
import { Talks } from "./Talks";
import { Things } from "./Things";
import { Whole } from "./Whole";

/** One part at a time. Those that most people do not have are offered only if they hold something. */
export function Parts({ status }: { status: Status }) {
  const { tab } = useRoute();
  const setAside = useRead("GET withdrawn", { limit: 1 }).data?.total;
  const parts = [
    { name: "you", title: "About you", Body: Things, held: true },
    { name: "conversations", title: "Conversations", Body: Talks, held: true },
    { name: "summaries", title: "Summaries", Body: Summaries, held: status.episodes },
    { name: "instructions", title: "Instructions", Body: Instructions, held: status.procedures },
    { name: "texts", title: "Saved texts", Body: SavedTexts, held: status.knowledge },
    { name: "aside", title: "Set aside", Body: SetAside, held: setAside },
    { name: "all", title: "Download or erase", Body: Whole, held: true },
  ].filter(({ name, held }) => held || name === tab);
  const { Body } = parts.find(({ name }) => name === tab) ?? parts[0]!;
  return (
    <>
      <Tabs names={Object.fromEntries(parts.map(({ name, title }) => [name, title]))} />
      <Body />
    </>
  );
}
