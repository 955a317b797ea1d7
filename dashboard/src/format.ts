const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MINUTE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const SECOND = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
  second: "2-digit",
});

export const TIMES = { day: DAY, minute: MINUTE, second: SECOND };

export const day = (iso: string) => DAY.format(new Date(iso));

export const number = (value: number) => value.toLocaleString();

export const counted = (count: number, one: string, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const milliseconds = (value: number) => `${value < 100 ? value.toFixed(1) : number(Math.round(value))} ms`;

/** Cut by code point, so that no emoji is halved. */
export function shorten(text: string, most: number): string {
  const start = [...text.slice(0, 2 * most + 1)];
  return start.length > most ? `${start.slice(0, most - 1).join("")}…` : text;
}
