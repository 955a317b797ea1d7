/** What the views need to know of a memory of any kind. */

import type { Message, MemoryWithSources } from "./api/schema";

export type Kind = MemoryWithSources["kind"];
export type Memory = MemoryWithSources["memory"];

export const wordsOf = ({ content, tool_calls }: Message) =>
  [content, ...tool_calls.map((call) => `${call.name}(${JSON.stringify(call.args)})`)].filter(Boolean).join("\n");

export function textOf(memory: Memory): string {
  if ("role" in memory) return wordsOf(memory);
  if (!("steps" in memory)) return memory.text;
  const { name, description, steps, script } = memory;
  const numbered = steps.map((step, place) => `${place + 1}. ${step}`);
  return [name, description, ...numbered, script].filter(Boolean).join("\n");
}

export function kindOf(memory: Memory): Kind {
  if ("role" in memory) return "message";
  if ("steps" in memory) return "procedure";
  if ("pinned" in memory) return "fact";
  return "session" in memory ? "episode" : "knowledge";
}
