import { ApiError } from "../api/client";
import type { Vocabulary } from "../words";

const TROUBLES: Record<number, string> = {
  0: "We could not connect. Check your connection, and try again.",
  404: "That is no longer there.",
  409: "That could not be changed. It may have changed already since you opened it.",
  413: "That is too long. Please shorten it.",
  422: "That could not be saved. Check that it is not empty or very long.",
  429: "That was too many requests at once. Wait a minute, and try again.",
};

const SPEAKERS = { user: "You", assistant: "The assistant", system: "The app", tool: "Another program" };

export const PLAIN: Vocabulary = {
  nouns: {
    facts: ["thing it knows about you", "things it knows about you"],
    messages: ["message", "messages"],
    knowledge: ["saved text", "saved texts"],
    procedures: ["set of instructions", "sets of instructions"],
    episodes: ["summary of a past conversation", "summaries of past conversations"],
    items: ["other saved detail", "other saved details"],
    summaries: ["summary of a recent conversation", "summaries of recent conversations"],
  },
  pinned: "Always kept in mind",
  speaker: ({ role, name }) => (role === "user" && name) || SPEAKERS[role],
  tools: { call: "It asked another program for help", result: "What that program answered" },
  explain: (error) =>
    (error instanceof ApiError && TROUBLES[error.status]) ||
    "Something went wrong on our side. Please try again later.",
};
