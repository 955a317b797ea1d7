import { useQuery } from "@tanstack/react-query";
import { Search } from "lucide-react";
import { use, useRef } from "react";
import type { Context, Hit, ShortTerm } from "../api/schema";
import { useViewing } from "../api/viewing";
import { useChatSession } from "../chat/pane";
import { ExactText, Hits } from "../components/Hits";
import { Tabs } from "../components/links";
import { Messages } from "../components/Messages";
import { Card, Prose, TokenMeter } from "../components/parts";
import { Empty, Loaded, Notice } from "../components/States";
import { counted } from "../format";
import { go, href, useRoute, type Route } from "../route";
import { Zone } from "../time";
import { askedIn, AsIfSaidIn, RecallForm } from "./RecallForm";
import { fitsChat, search } from "./search";

export function Recall() {
  const { owner, scope, me } = useViewing();
  const route = useRoute();
  const asked = askedIn(route);
  const ranking = route.tab === "ranking";
  const given = { scope, asked, ranking, zone: use(Zone), chat: useChatSession(), tokens: me.context_tokens };
  // It runs again whenever the memory changes, so that it shows nothing that is gone. Only a run by hand is logged.
  const byHand = useRef(false);
  const result = useQuery({
    queryKey: [owner, "search", given],
    queryFn: () => {
      const logged = byHand.current;
      byHand.current = false;
      return search(given, logged);
    },
    enabled: !!asked.q,
  });
  const run = (next: Route) => {
    byHand.current = true;
    if (href(next) === href(asked)) void result.refetch();
    else go(next);
  };
  return (
    <>
      <RecallForm onSearch={run} />
      <div className="tab-row">
        <Tabs names={{ context: "Context", ranking: "Ranking" }} keep={asked} />
        {!ranking && fitsChat(asked) && <AsIfSaidIn />}
      </div>
      {result.isLoading && (
        <p className="muted slow">A process’s first search loads the embedder, so it takes longer.</p>
      )}
      {asked.q ? (
        <Loaded query={result}>
          {(found) => ("hits" in found ? <Ranking {...found} /> : <Packed {...found} asked={asked} />)}
        </Loaded>
      ) : (
        <div className="card">
          <Empty icon={Search} title="Try a query">
            It runs the same search as the assistant, and calls no language model.
          </Empty>
        </div>
      )}
    </>
  );
}

function Ranking({ hits }: { hits: Hit[] }) {
  return (
    <Card title="Hits" aside="Best first, whether or not a context would show them">
      {hits.length ? <Hits hits={hits} /> : <Empty icon={Search} title="Nothing was recalled" />}
    </Card>
  );
}

function Packed({ context, short_term, asked }: { context: Context; short_term?: ShortTerm; asked: Route }) {
  const { me } = useViewing();
  const { hits, dropped, text, tokens, degraded } = context;
  const budget = asked.budget ? Number(asked.budget) : me.context_tokens;
  const isChats = short_term && budget === me.context_tokens && !asked.where;
  return (
    <>
      {degraded && <Notice warn>The embedder is down, so only keywords were searched.</Notice>}
      <div className="columns">
        <Card title="In the context" aside={counted(hits.length, "memory", "memories")}>
          {hits.length ? <Hits hits={hits} /> : <Empty icon={Search} title="No memory is shown" />}
        </Card>
        <div className="stack">
          <Card
            title={isChats ? "What the model is given" : "The context with these settings"}
            aside={!isChats && `Chat uses ${counted(me.context_tokens, "token")}, and no filter`}
          >
            <TokenMeter used={tokens} budget={budget} />
            {text ? <ExactText text={text} /> : <Empty title="The context is empty" />}
          </Card>
          {short_term && short_term.tokens > 0 && (
            <Card title="Also given: the session so far" className="so-far" aside={counted(short_term.tokens, "token")}>
              {short_term.summary && (
                <div className="summary">
                  <Prose text={short_term.summary} />
                </div>
              )}
              <Messages messages={short_term.messages} brief />
            </Card>
          )}
          {dropped.length > 0 && (
            <Card
              title="Left out"
              aside={`${counted(dropped.length, "memory", "memories")}: the best few for each reason`}
            >
              <Hits hits={dropped} />
            </Card>
          )}
        </div>
      </div>
    </>
  );
}
