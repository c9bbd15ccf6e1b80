export const ROLES = ['viewer', 'operator', 'agent', 'admin'] as const;

export type Role = (typeof ROLES)[number];

/** Who is asking: a person or a program. */
export interface Actor {
  readonly name: string;
  readonly role: Role;
  readonly groups?: readonly string[];
}
