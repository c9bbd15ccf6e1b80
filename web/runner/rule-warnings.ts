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
