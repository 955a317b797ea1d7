import { Waypoints, X } from "lucide-react";
import { useRead } from "../api/queries";
import { PanelLink } from "../components/links";
import { Card, Time } from "../components/parts";
import { Empty, Loaded } from "../components/States";
import { counted, number, shorten } from "../format";
import { RouteInput } from "../forms/RouteInput";
import { href, useRoute } from "../route";
import { GraphDrawing, spoken } from "./GraphDrawing";

export function EntityGraph() {
  const route = useRoute();
  const entity = route.entity?.trim() || undefined;
  const query = useRead("GET graph", { entity });
  const controls = (
    <>
      <RouteInput field="entity" aria-label="Find an entity" placeholder="Find by name" />
      {route.entity && (
        <a className="button" href={href({ ...route, entity: undefined })}>
          <X size={15} /> Show all
        </a>
      )}
    </>
  );
  const { entities = [], total = 0, focus } = query.data ?? {};
  const size =
    total > entities.length ? `${entities.length} of ${number(total)} entities` : counted(total, "entity", "entities");
  const title = focus ? <bdi>{`Around ${shorten(focus, 40)}: ${size}`}</bdi> : total ? size : "Entities";
  return (
    <div className="columns wide">
      <Card title={title} aside={controls} className="drawing">
        {entity && focus && <AlsoNamed typed={entity} focus={focus} />}
        <Loaded query={query}>
          {(graph) =>
            graph.entities.length ? (
              <GraphDrawing graph={graph} />
            ) : route.entity ? (
              <Empty icon={Waypoints} title="No entity has that name" />
            ) : (
              <Empty icon={Waypoints} title="No entities yet">
                They come from the facts that the model learns in conversations.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {query.data?.relations.length ? (
        <Card title="Relations" aside="Each opens its fact">
          <ul className="rows relations">
            {query.data.relations.toReversed().map(({ subject, predicate, object, fact_id, at }, place) => (
              <li key={place}>
                <PanelLink className="prose opens" to={{ open: fact_id }}>
                  <bdi>{subject}</bdi> <bdi className="muted">{spoken(predicate)}</bdi> <bdi>{object}</bdi>
                </PanelLink>
                <span className="meta">
                  <Time at={at} to="day" />
                </span>
              </li>
            ))}
          </ul>
        </Card>
      ) : null}
    </div>
  );
}

/** The other entities whose names hold what was typed. */
function AlsoNamed({ typed, focus }: { typed: string; focus: string }) {
  const route = useRoute();
  const others = useRead("GET entities", { contains: typed, limit: 12 }).data?.items.filter(
    ({ name }) => name !== focus,
  );
  if (!others?.length) return null;
  return (
    <p className="meta padded">
      Also matching:
      {others.map(({ name }) => (
        <a key={name} className="link" dir="auto" href={href({ ...route, entity: name })}>
          {shorten(name, 40)}
        </a>
      ))}
    </p>
  );
}
