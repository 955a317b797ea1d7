import { useRead } from "../api/queries";
import { useViewing } from "../api/viewing";
import { Notice } from "../components/States";
import { listed, shorten } from "../format";
import { go } from "../route";

/** Warns before an agent's conversation is added to with no agent chosen, which every agent would then see. */
export function OtherAgent({ session }: { session: string }) {
  const { scope } = useViewing();
  const found = useRead("GET conversations", { session, limit: 1 }, { enabled: !scope.agent }).data?.items[0];
  if (scope.agent || found?.session !== session || !found.agents.length) return null;
  const [agent, ...others] = found.agents.map((name) => `“${shorten(name, 40)}”`);
  const choose = (
    <button type="button" onClick={() => go({ agent: found.agents[0] })}>
      Choose <bdi>{agent}</bdi>
    </button>
  );
  return (
    <Notice warn action={!others.length && choose}>
      This conversation is with <bdi>{listed([agent!, ...others])}</bdi>. No agent is chosen, so every agent will see
      what you add.
    </Notice>
  );
}
