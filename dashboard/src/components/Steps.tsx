import type { Procedure } from "../api/schema";
import { Prose } from "./parts";

export function Steps({ procedure: { description, steps, script } }: { procedure: Procedure }) {
  return (
    <div className="steps">
      {description && <Prose text={description} />}
      {steps.length > 0 && (
        <ol>
          {steps.map((step, place) => (
            <li key={place}>
              <Prose text={step} />
            </li>
          ))}
        </ol>
      )}
      {script && <Prose text={script} code />}
    </div>
  );
}
