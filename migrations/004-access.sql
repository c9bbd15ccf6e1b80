-- Tokens and passes are 256 random bits, so a plain SHA-256 of one is all that needs storing.
create table playbook_tokens (
  id         uuid primary key default gen_random_uuid(),
  hash       text not null unique,
  name       text not null, -- the actor; two tokens may share one, as while the first is being replaced
  role       text not null,
  groups     text[] not null,
  created_by text not null,
  created_at timestamptz not null default now(),
  expires_at timestamptz,
  revoked_at timestamptz
);

-- Short-lived stand-ins for a token: a browser's session, a one-time sign-in link, or the right to read one stream.
create table playbook_passes (
  hash       text primary key,
  kind       text not null check (kind in ('session', 'link', 'stream')),
  actor      json not null,
  token_hash text, -- it ends with this token
  run_id     uuid,
  expires_at timestamptz not null
);

create index playbook_passes_by_expiry on playbook_passes (expires_at);

-- src/security/audit-chain.ts says what each hash covers. Nothing refers to other tables, so nothing cascades here.
create table playbook_audit (
  seq    bigint primary key,
  ts     timestamptz(3) not null,
  actor  text not null,
  action text not null,
  run_id uuid,
  detail json not null,
  hash   text not null
);

-- Entries are numbered under this row's lock, and it shows whether the last ones have been removed.
create table playbook_audit_head (
  only_row boolean primary key default true check (only_row),
  seq      bigint not null,
  hash     text not null
);

insert into playbook_audit_head (seq, hash) values (0, '');

-- How far each cron trigger has got, to tell which ticks were missed while no server was up.
create table playbook_schedules (
  key        text primary key,
  reached_at timestamptz not null
);
