import { useId, type ChangeEvent } from "react";

export type Values = Record<string, string | undefined>;

export interface Field {
  name: string;
  label: string;
  hint?: string;
  placeholder?: string;
  required?: boolean;
  type?: "date" | "number";
  /** Makes it a text area. */
  rows?: number;
  code?: boolean;
  /** Makes it a choice, of values and their labels. */
  options?: Record<string, string>;
}

export const METADATA: Field = { name: "metadata", label: "Metadata", placeholder: '{"channel": "email"}', code: true };

/** Read a field that holds a JSON object, if anything. */
export function objectIn(text: string | undefined, label: string): Record<string, unknown> | undefined {
  try {
    return text?.trim() ? JSON.parse(text) : undefined;
  } catch {
    throw new Error(`${label} must be JSON, such as {"channel": "email"}.`);
  }
}

interface Props {
  fields: Field[];
  values: Values;
  onChange: (values: Values) => void;
}

export function Fields({ fields, values, onChange }: Props) {
  return (
    <div className="fields">
      {fields.map((field) => (
        <Labelled
          key={field.name}
          field={field}
          value={values[field.name] ?? ""}
          onChange={(event) => onChange({ ...values, [field.name]: event.target.value })}
        />
      ))}
    </div>
  );
}

interface LabelledProps {
  field: Field;
  value: string;
  onChange: (event: ChangeEvent<HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement>) => void;
}

function Labelled({ field, value, onChange }: LabelledProps) {
  const id = useId();
  const { label, hint, placeholder, required, type, rows, code, options } = field;
  const common = { id, value, onChange, required, "aria-describedby": hint && `${id}-hint` };
  const typed = { ...common, placeholder, dir: "auto", className: code ? "code" : undefined };
  return (
    <div className={rows ? "whole" : undefined}>
      <label htmlFor={id}>{label}</label>
      {options ? (
        <select {...common}>
          {Object.entries(options).map(([option, words]) => (
            <option key={option} value={option}>
              {words}
            </option>
          ))}
        </select>
      ) : rows ? (
        <textarea {...typed} rows={rows} />
      ) : (
        <input {...typed} type={type} max={type === "date" ? "8999-12-31" : undefined} autoComplete="off" />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}
