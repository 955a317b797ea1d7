import {
  ArrowDownUp,
  Coins,
  EyeOff,
  Gauge,
  LayoutGrid,
  Link,
  MessagesSquare,
  Search,
  Waypoints,
  type LucideIcon,
} from "lucide-react";
import type { ComponentType } from "react";
import type { useViewing } from "../api/viewing";
import { Activity } from "./Activity";
import { Conversations } from "./Conversations";
import { Costs } from "./Costs";
import { Data } from "./Data";
import { EntityGraph } from "./EntityGraph";
import { Episodic } from "./Episodic";
import { LAYERS } from "./layers";
import { Links } from "./Links";
import { LongTerm } from "./LongTerm";
import { Overview } from "./Overview";
import { Procedural } from "./Procedural";
import { Recall } from "./Recall";
import { ShortTerm } from "./ShortTerm";
import { Withdrawn } from "./Withdrawn";

export interface View {
  name: string;
  title: string;
  about: string;
  icon: LucideIcon;
  Body: ComponentType;
  /** Its heading in the menu. */
  group?: string;
  offered?: (viewing: ReturnType<typeof useViewing>) => boolean;
}

export const VIEWS: [View, ...View[]] = [
  {
    name: "overview",
    title: "Overview",
    about: "What this memory holds, in four layers.",
    icon: LayoutGrid,
    Body: Overview,
  },
  {
    name: "conversations",
    title: "Conversations",
    about: "Find a conversation, read it, and see what each reply was given.",
    icon: MessagesSquare,
    Body: Conversations,
  },
  { ...LAYERS.shortTerm, Body: ShortTerm, group: "Layers" },
  { ...LAYERS.episodic, Body: Episodic, group: "Layers" },
  { ...LAYERS.longTerm, Body: LongTerm, group: "Layers" },
  { ...LAYERS.procedural, Body: Procedural, group: "Layers" },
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
    group: "Inspect",
  },
  {
    name: "activity",
    title: "Activity",
    about: "The latest retrievals, by any process. Their queries are not kept.",
    icon: Gauge,
    Body: Activity,
    group: "Inspect",
  },
  {
    name: "costs",
    title: "Costs and jobs",
    about: "Model calls and their tokens, and the background work that is failing.",
    icon: Coins,
    Body: Costs,
    group: "Inspect",
  },
  {
    name: "withdrawn",
    title: "Withdrawn",
    about: "What is kept, but left out of every search, prompt and later learning until it is restored.",
    icon: EyeOff,
    Body: Withdrawn,
    group: "Manage",
  },
  {
    name: "links",
    title: "Links",
    about: "Let this user read, correct, download and erase their own memory, on a plain page.",
    icon: Link,
    Body: Links,
    group: "Manage",
    offered: ({ isMain, isShared }) => isMain && !isShared,
  },
  {
    name: "data",
    title: "Data",
    about: "Export, import or erase this memory, and set its time zone.",
    icon: ArrowDownUp,
    Body: Data,
    group: "Manage",
  },
];
