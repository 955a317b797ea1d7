/** A procedure as a form, and back. */

import type { Procedure } from "../api/schema";
import type { Field, Values } from "./Fields";

export const PROCEDURE: Field[] = [
  { name: "description", label: "When to use it" },
  { name: "topic", label: "Topic" },
  { name: "steps", label: "Steps", rows: 5, hint: "One step a line. An indented line continues the step above it." },
  { name: "script", label: "Script", rows: 3, code: true, hint: "Kept as text, and never run." },
];

export const valuesOf = ({ description, topic, steps, script }: Procedure): Values => ({
  description,
  topic: topic ?? "",
  steps: steps.map((step) => step.replaceAll("\n", "\n  ")).join("\n"),
  script: script ?? "",
});

/** Steps that were not touched stay exactly as they were `before`, whatever their spacing. */
export const procedureIn = ({ description = "", topic, steps = "", script }: Values, before?: Procedure) => ({
  description,
  topic: topic || null,
  steps:
    before && valuesOf(before).steps === steps
      ? before.steps
      : steps
          .split(/\n(?! )/)
          .map((step) => step.replace(/\n {1,2}/g, "\n"))
          .filter((step) => step.trim()),
  script: script || null,
});
