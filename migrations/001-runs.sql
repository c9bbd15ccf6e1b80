-- Users' values are `json`, not `jsonb`, which refuses \u0000 and lone surrogates and reorders keys.

create type playbook_run_state as enum (
  'pending', 'running', 'awaiting_input', 'completed', 'failed', 'cancelled'
);

-- One row for each live process that executes runs. Its id is new at every boot.
create table playbook_workers (
  id              uuid primary key,
  host            text not null,
  project_dir     text not null, -- with `host`, the home whose runs it may execute
  project_config  text not null,
  process_space   text not null, -- workers that share it can see each other's pids
  pid             int not null,
  lease_ms        bigint not null,
  attached_run_id uuid,          -- a command line keeps its own run for as long as it lives
  heartbeat_at    timestamptz not null default now()
);

-- The content that runs have pinned.
create table playbook_sources (
  version text primary key,
  source  json not null
);

create table playbook_runs (
  id               uuid primary key,
  seq              bigint generated always as identity unique,
  playbook_kind    text not null,
  playbook_id      text not null,
  playbook_version text not null references playbook_sources,
  state            playbook_run_state not null default 'pending',
  parent_run_id    uuid references playbook_runs check (parent_run_id <> id),
  caller           json,          -- the parent's step
  root_run_id      uuid not null,
  lineage          uuid[] not null, -- from the root down to this run
  actor            text not null,
  run_groups       json not null, -- a list of groups for each playbook in the lineage; operators need one of each
  uses_secrets     boolean not null,
  step_types       text[] not null, -- a worker that lacks one of these leaves the run to others
  idempotency_hash text,
  home_host        text,          -- when set, only a worker on that host may execute it,
  home_dir         text,          -- for the project in that folder,
  home_config      text,          -- under that config file
  is_named         boolean not null, -- `playbook run` named its root, which counts at the local gate
  told_to_cancel   boolean not null default false,
  initial_inputs   json not null,
  outputs          json not null default '{}',
  error            json,
  report           json,
  rerun_of         uuid,
  trigger          json,
  traceparent      text,          -- of whoever started its root
  kept             json,          -- a rerun's steps from the earlier run; sealed instead if that one had secrets
  result_bytes     bigint not null default 0,
  snapshot         json,
  snapshot_format  int not null,
  worker_id        uuid references playbook_workers,
  epoch            bigint not null default 0, -- raised by each change of owner; fences every write
  commit_number    bigint not null default 0, -- of the owner's last commit, so that none lands twice
  wake_at          timestamptz,   -- when a run with no owner next needs one
  events_after     bigint not null, -- the run's own stretch of the log that it shares with its root
  final_event_id   bigint,
  has_events       boolean not null default true, -- false once retention has emptied a root's log
  created_at       timestamptz not null default now(),
  updated_at       timestamptz not null default now(),
  started_at       timestamptz,
  finished_at      timestamptz
);

create index playbook_runs_due on playbook_runs (wake_at) where wake_at is not null;
create index playbook_runs_owned on playbook_runs (worker_id) where worker_id is not null;
create index playbook_runs_by_state on playbook_runs (state, seq);
create index playbook_runs_under_way on playbook_runs (seq) where state in ('running', 'awaiting_input');
create index playbook_runs_by_kind on playbook_runs (playbook_kind, seq);
create index playbook_runs_by_playbook on playbook_runs (playbook_kind, playbook_id, seq);
create index playbook_runs_by_parent on playbook_runs (parent_run_id) where parent_run_id is not null;
create index playbook_runs_with_events on playbook_runs (finished_at)
  where has_events and parent_run_id is null and finished_at is not null;
create index playbook_runs_by_idempotency on playbook_runs (idempotency_hash) where idempotency_hash is not null;

create table playbook_run_steps (
  run_id      uuid not null references playbook_runs on delete cascade,
  position    text not null,
  owner       text not null,     -- the position of the group or loop around it
  seq         bigint generated always as identity,
  step_id     text not null,
  step_index  int not null,
  step_type   text not null,
  target      text not null,
  state       text not null,
  attempt     int not null,
  inputs      json not null,
  items       json,              -- a loop's list
  tolerated   boolean not null,
  result      json,              -- SQL null when the step produced nothing
  is_sealed   boolean not null,  -- `result` and `items` are redacted copies
  secret_id   text,
  subrun_id   uuid,
  usage       json,
  error       json,
  started_at  timestamptz,
  finished_at timestamptz,
  primary key (run_id, position)
);

create index playbook_run_steps_in_order on playbook_run_steps (run_id, seq);
create index playbook_run_steps_within on playbook_run_steps (run_id, owner);

create table playbook_prompts (
  id         uuid primary key,
  run_id     uuid not null references playbook_runs on delete cascade,
  lineage    uuid[] not null,
  position   text not null,
  attempt    int not null,
  state      text not null default 'open' check (state in ('open', 'answered', 'expired', 'withdrawn')),
  reason     text not null,
  prompt     json not null,
  approval   json,
  secret_names text[] not null,
  replies    json not null default '[]', -- kept only while it is open
  expires_at timestamptz,
  created_at timestamptz not null default now(),
  closed_at  timestamptz
);

create index playbook_prompts_of_run on playbook_prompts (run_id, state);
create index playbook_prompts_open on playbook_prompts ((lineage[1])) where state = 'open';

-- Mail for a run's owner. A row is inserted under the run's row lock and deleted by the commit that acts on it.
create table playbook_run_inbox (
  run_id uuid not null references playbook_runs on delete cascade,
  id     bigint generated always as identity,
  kind   text not null,
  mail   json not null,
  primary key (run_id, id)
);

-- Event ids are taken under this row's lock, so their order is the order of commits.
create table playbook_event_logs (
  id            uuid primary key references playbook_runs on delete cascade,
  last_event_id bigint not null default 0,
  output_lines  bigint not null default 0,
  output_bytes  bigint not null default 0,
  executions    bigint not null default 0 -- steps begun in the whole tree
);

-- One event, or many lines of one stream: those have the ids from first_id to last_id.
create table playbook_run_events (
  log_id   uuid not null references playbook_event_logs on delete cascade,
  first_id bigint not null,
  last_id  bigint not null,
  lineage  uuid[],        -- null for the root's own events
  kind     text not null,
  step_id  text,
  body     json not null,
  bytes    int not null,
  ts       timestamptz not null,
  primary key (log_id, last_id)
);

-- With the default method, compressing is much of the cost of storing output. Not every build of Postgres has this one.
do $$ begin
  execute 'alter table playbook_run_events alter body set compression lz4';
exception when feature_not_supported or syntax_error then null;
end $$;

-- What a run's statecharts were told in each commit, for the console to replay. Retention deletes it with the events.
create table playbook_run_moves (
  log_id uuid not null,
  seq    bigint generated always as identity,
  run_id uuid not null,
  moves  json not null,
  primary key (log_id, seq)
);
