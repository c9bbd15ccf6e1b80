import { RULES_AT_RISK } from '#protocol/rules';

/** Warnings that the same answers would bring about. */
export interface SharedWarnings {
  readonly values: readonly string[];
  /** Such as `Rule warning for “Skip”, “Abort”`. */
  readonly lead: string;
  readonly warnings: readonly string[];
}

/** Says each warning of a question once, with all the answers that it concerns. */
export function shareWarnings(
  answers: readonly { value: string; label: string; warnings?: readonly string[] | undefined }[],
): SharedWarnings[] {
  const byLead = new Map<string, SharedWarnings>();
  for (const warning of new Set(answers.flatMap(({ warnings = [] }) => warnings))) {
    const concerned = answers.filter(({ warnings }) => warnings?.includes(warning));
    const lead = `Rule warning for ${concerned.map(({ label }) => `“${label}”`).join(', ')}`;
    const warnings = [...(byLead.get(lead)?.warnings ?? []), warning];
    byLead.set(lead, { lead, warnings, values: concerned.map(({ value }) => value) });
  }
  return [...byLead.values()];
}

/** The text without its sentence on the rules that skipping may break, if `elsewhere` names each of them already. */
export function withoutRepeatedRisk(text: string, elsewhere: readonly string[]): string {
  const at = text.lastIndexOf(RULES_AT_RISK);
  const rules = at < 0 ? null : text.slice(at).match(/\{[^}]*\}/g);
  return rules?.every((rule) => elsewhere.some((other) => other.includes(rule))) ? text.slice(0, at) : text;
}
