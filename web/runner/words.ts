import { elapsed } from '#client/elapsed';
import { artifactText, isArtifact } from '#protocol/artifact';
import type { Command } from '#protocol/events';
import { isJsonObject, stringifyJson, type Json } from '#protocol/json';
import { withoutEscapes } from './run-log';

export function wordsFor(state: string): string {
  const words = state.replace('failed:cancelled', 'cancelled').replace(/:(.*)/, ' ($1)').replaceAll('_', ' ');
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function valueText(value: Json): string {
  return typeof value === 'string' ? value : isArtifact(value) ? artifactText(value) : stringifyJson(value);
}

/** A value without the colours and other escape codes of the output that it came from, at any depth. */
export function plainValueText(value: Json): string {
  return valueText(withPlainStrings(value));
}

function withPlainStrings(value: Json): Json {
  if (typeof value === 'string') return withoutEscapes(value).replaceAll('\r\n', '\n');
  if (Array.isArray(value)) return value.map(withPlainStrings);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, withPlainStrings(each)]));
}

/** These say how a script is read, and every block of a page has them. The script as it is shown has their effect. */
const READING_KEYS = new Set(['placeholders', 'carry', 'templates']);

export function keysToShow(command: Command): [key: string, text: string][] {
  return Object.entries(command).filter(([key]) => !READING_KEYS.has(key));
}

export function localTime(timestamp: string): string {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
}

/** To the second, for the record of a run. */
export function clockTime(timestamp: string): string {
  return new Date(timestamp).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
}

/** How old a kept result is now, or was at `until`. */
export function ageText(finishedAt: string | null | undefined, until?: string): string {
  return finishedAt ? `${elapsed(finishedAt, until)} old` : 'age unknown';
}
