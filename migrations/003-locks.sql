-- The holder of each lock, and the runs that wait for it in the order in which they were started.
create table playbook_locks (
  run_id  uuid primary key references playbook_runs on delete cascade,
  key     text not null,
  lineage uuid[] not null,
  run_seq bigint not null,
  is_held boolean not null
);

create unique index playbook_locks_one_holder on playbook_locks (key) where is_held;
create index playbook_locks_in_turn on playbook_locks (key, run_seq);
create index playbook_locks_of_tree on playbook_locks ((lineage[1]));
