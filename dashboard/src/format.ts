export const number = (value: number) => value.toLocaleString();

export const counted = (count: number, one: string, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const listed = (parts: string[]) => new Intl.ListFormat("en-GB").format(parts);

export const milliseconds = (value: number) => `${value < 100 ? value.toFixed(1) : number(Math.round(value))} ms`;

/** Cut by code point, so that no emoji is halved. */
export function shorten(text: string, most: number): string {
  const start = [...text.slice(0, 2 * most + 1)];
  return start.length > most ? `${start.slice(0, most - 1).join("")}…` : text;
}
