-- None of these indexes is on a column that a step changes. The commit of a step does not write to playbook_runs at all.

-- Lists are in the order of `seq`. src/persistence/period.ts turns a period into a range of it, with the indexes on days.
create index playbook_runs_by_day on playbook_runs (((created_at at time zone 'UTC')::date), seq);
create index playbook_runs_by_actor on playbook_runs (actor, seq);
create index playbook_audit_by_day on playbook_audit (((ts at time zone 'UTC')::date), seq);
create index playbook_audit_by_actor on playbook_audit (actor, seq);
create index playbook_audit_by_action on playbook_audit (action, seq);

-- A run enters these two once, as it ends. The first holds all that a playbook's statistics read.
create index playbook_runs_ended on playbook_runs (playbook_kind, playbook_id, finished_at)
  include (state, started_at, rerun_of, readership) where finished_at is not null;
create index playbook_runs_failed on playbook_runs (finished_at) where state = 'failed' and parent_run_id is null;

-- The words that a search finds a run by. They are written once, and kept apart so that no change of the run indexes them again.
-- Those of the runs that exist already are written by `indexEarlierRuns`, in the same transaction.
create table playbook_run_words (
  seq   bigint primary key references playbook_runs (seq) on delete cascade,
  words tsvector not null
);

-- The start that fills the list of pending entries has to file them all, so the list is kept short.
create index playbook_run_words_by_word on playbook_run_words using gin (words) with (gin_pending_list_limit = 64);
