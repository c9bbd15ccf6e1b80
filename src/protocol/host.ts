/** An entry of the inventory. Its paths are absolute. */
export interface Host {
  readonly address: string;
  readonly port: number;
  readonly groups: readonly string[];
  readonly user?: string | undefined;
  readonly identityFile?: string | undefined;
  readonly identitySecret?: string | undefined;
  readonly hostKey?: string | undefined;
  readonly knownHosts?: string | undefined;
  /** The alias of the host through which this one is reached. */
  readonly jump?: string | undefined;
  readonly sshConfig?: boolean | undefined;
}

/** The inventory, by alias. */
export type Hosts = ReadonlyMap<string, Host>;
