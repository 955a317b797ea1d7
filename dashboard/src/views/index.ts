import { Gauge, LayoutGrid, Search, Waypoints, type LucideIcon } from "lucide-react";
import type { ComponentType } from "react";
import { Activity } from "./Activity";
import { EntityGraph } from "./EntityGraph";
import { Episodic } from "./Episodic";
import { LAYERS } from "./layers";
import { LongTerm } from "./LongTerm";
import { Overview } from "./Overview";
import { Procedural } from "./Procedural";
import { Recall } from "./Recall";
import { ShortTerm } from "./ShortTerm";

interface View {
  name: string;
  title: string;
  about: string;
  icon: LucideIcon;
  Body: ComponentType;
  /** A heading in the menu, above this view. */
  group?: string;
}

export const VIEWS: [View, ...View[]] = [
  {
    name: "overview",
    title: "Overview",
    about: "What the assistant remembers about this user, in four layers.",
    icon: LayoutGrid,
    Body: Overview,
  },
  { ...LAYERS.shortTerm, Body: ShortTerm, group: "Layers" },
  { ...LAYERS.episodic, Body: Episodic },
  { ...LAYERS.longTerm, Body: LongTerm },
  { ...LAYERS.procedural, Body: Procedural },
  {
    name: "recall",
    title: "Recall",
    about: "Ask as the user would, and see what is recalled, why, and what the model is given.",
    icon: Search,
    Body: Recall,
    group: "Inspect",
  },
  {
    name: "graph",
    title: "Graph",
    about: "The people, places and things in the current facts.",
    icon: Waypoints,
    Body: EntityGraph,
  },
  {
    name: "activity",
    title: "Activity",
    about: "The latest retrievals, by any process. Their queries are not kept.",
    icon: Gauge,
    Body: Activity,
  },
];
