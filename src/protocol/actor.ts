export type Role = 'viewer' | 'operator' | 'agent' | 'admin';

/** Who is asking: a person or a program. */
export interface Actor {
  readonly name: string;
  readonly role: Role;
  readonly groups?: readonly string[];
}
