import { styleText } from 'node:util';
import { stringifyJson, type Json, type JsonObject } from '../../protocol/json.js';
import type { RunState, StepState } from '../../protocol/states.js';
import { plainLine, plainText } from './safe-text.js';

export const dim = (text: string): string => styleText('dim', text);
export const bold = (text: string): string => styleText('bold', text);

/** Paints text in the colour of a state. */
export function inColourOf(state: RunState | StepState, text: string = state): string {
  if (state === 'completed') return styleText('green', text);
  if (state === 'skipped' || state === 'pending') return dim(text);
  if (state === 'running') return styleText('cyan', text);
  const isFault = state.startsWith('failed') && state !== 'failed:cancelled';
  return styleText(isFault ? 'red' : 'yellow', text);
}

/** The time between two moments, as `40ms`, `2.5s`, `3m05s` or `2h10m`. With no end, it runs until now. */
export function elapsed(from: string, to?: string | null): string {
  const ms = Math.max(0, (to ? Date.parse(to) : Date.now()) - Date.parse(from));
  if (ms < 1000) return `${ms}ms`;
  if (ms < 60_000) return `${(Math.floor(ms / 100) / 10).toFixed(1)}s`;
  const two = (count: number): string => String(Math.floor(count)).padStart(2, '0');
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes}m${two((ms / 1000) % 60)}s`;
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? `${hours}h${two(minutes % 60)}m` : `${Math.floor(hours / 24)}d${two(hours % 24)}h`;
}

/** Local time, as `2025-01-31 14:05:09`. */
export function localTime(timestamp: string): string {
  const date = new Date(timestamp);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace('T', ' ');
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** A value as one would type it. */
export function valueText(value: Json): string {
  return plainText(typeof value === 'string' ? value : stringifyJson(value));
}

export function indented(text: string, indent = '  '): string {
  return indent + text.trimEnd().replaceAll('\n', `\n${indent}`);
}

/** Named values under a heading, or no lines if there are none. */
export function valueLines(heading: string, values: JsonObject): string[] {
  const lines = Object.entries(values).map(
    ([name, value]) => `  ${dim(`${plainLine(name)}:`)} ${valueText(value).replaceAll('\n', '\n    ')}`,
  );
  return lines.length > 0 ? ['', bold(heading), ...lines] : [];
}
