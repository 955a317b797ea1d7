/** Times are shown and read in the user's zone, as the dates in a prompt are, and never in the browser's. */

import { createContext } from "react";

const DAY = { year: "numeric", month: "short", day: "numeric" } as const;
const CLOCK = { hour: "numeric", minute: "2-digit", timeZoneName: "short" } as const;
const STYLES = {
  day: DAY,
  minute: { ...DAY, ...CLOCK },
  second: { ...DAY, ...CLOCK, year: undefined, second: "2-digit" },
} as const;
const formats = new Map<string, Intl.DateTimeFormat>();

export type Precision = keyof typeof STYLES;

export const Zone = createContext("UTC");

/** The server knows a few zones that browsers do not. */
export function knownZone(name: string | null | undefined): string {
  try {
    new Intl.DateTimeFormat("en", { timeZone: name ?? "UTC" });
    return name ?? "UTC";
  } catch {
    return "UTC";
  }
}

export function formatted(iso: string, to: Precision, timeZone: string): string {
  const key = `${to} ${timeZone}`;
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(undefined, { ...STYLES[to], timeZone }));
  return formats.get(key)!.format(new Date(iso));
}

function offsetAt(moment: number, timeZone: string): number {
  const written = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" }).format(moment);
  const [, sign, hours = 0, minutes = 0] = /GMT(\D)(\d+):(\d+)/.exec(written) ?? [];
  return (sign === "+" ? 1 : -1) * (60 * Number(hours) + Number(minutes)) * 60_000;
}

function momentOf(day: string | undefined, time: string, zone: string): string | undefined {
  const wall = Date.parse(`${day}T${time}Z`);
  // A date field reports each year on the way to 2025, from 0002 on.
  if (!/^[1-8]\d{3}-/.test(day ?? "") || Number.isNaN(wall)) return undefined;
  const guess = wall - offsetAt(wall, zone);
  return new Date(wall - offsetAt(guess, zone)).toISOString();
}

export const startOf = (day: string | undefined, zone: string) => momentOf(day, "00:00:00.000", zone);
export const endOf = (day: string | undefined, zone: string) => momentOf(day, "23:59:59.999", zone);
