// Numbers, times and values, for people to read.
import { type Json, stringifyJson } from "../base/json.js";

const LOCALE = "en-US";
const TIME = new Intl.DateTimeFormat(LOCALE, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

export function numberText(value: number, maximumFractionDigits = 0): string {
  return value.toLocaleString(LOCALE, { maximumFractionDigits });
}

export function countText(count: number, noun: string, plural = `${noun}s`): string {
  return `${numberText(count)} ${count === 1 ? noun : plural}`;
}

export function dollarsText(dollars: number): string {
  const digits = dollars > 0 && dollars < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return dollars.toLocaleString(LOCALE, { style: "currency", currency: "USD", ...digits });
}

export function durationText(ms: number): string {
  return ms < 1000 ? `${ms.toFixed(1)} ms` : `${(ms / 1000).toFixed(2)} s`;
}

/** In the reader's time zone. */
export function timeText(iso: string): string {
  return Number.isNaN(Date.parse(iso)) ? iso : TIME.format(new Date(iso));
}

export function valueText(value: Json): string {
  return typeof value === "string" ? value : stringifyJson(value);
}

export function shortened(text: string, length: number): string {
  return text.length > length
    ? `${text
        .slice(0, length)
        .toWellFormed()
        .replace(/\ufffd$/, "")}…`
    : text;
}

/** The server's messages begin in lower case, and have no full stop. */
export function sentence(message: string): string {
  return message.charAt(0).toUpperCase() + message.slice(1) + (/[.!?]$/.test(message) ? "" : ".");
}
