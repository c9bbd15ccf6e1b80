import type { Generated } from 'kysely';

/** The schema that migrations/002-vault.sql builds. */
export interface VaultTables {
  playbook_vault: {
    only_row: Generated<boolean>;
    key_id: string;
  };
  playbook_secrets: {
    name: string;
    seq: Generated<number>;
    sealed: Buffer;
    created_at: Generated<Date>;
    updated_at: Generated<Date>;
  };
  playbook_run_sealed: {
    run_id: string;
    root_run_id: string;
    slot: string;
    seq: Generated<number>;
    sealed: Buffer;
  };
}
