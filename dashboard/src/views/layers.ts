import { BookOpen, History, ListChecks, Zap } from "lucide-react";

export const LAYERS = {
  shortTerm: {
    name: "short-term",
    title: "Short-term",
    about: "What the next chat shows the model of a session: a summary, then the recent messages.",
    icon: Zap,
  },
  episodic: {
    name: "episodic",
    title: "Episodic",
    about: "Every message word for word, and a summary of each finished conversation.",
    icon: History,
  },
  longTerm: {
    name: "long-term",
    title: "Long-term",
    about: "Facts about the user, with their history, and reference knowledge.",
    icon: BookOpen,
  },
  procedural: {
    name: "procedural",
    title: "Procedural",
    about: "How to do a task: steps, or a script that is kept as text and never run.",
    icon: ListChecks,
  },
};
