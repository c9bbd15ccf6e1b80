/** An error whose message holds nothing of any value, so it may be shown for an expression that reads a secret. */
export class DiscreetError extends Error {}
