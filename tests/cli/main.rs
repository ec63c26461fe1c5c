//! The real binary against a scripted agent. These need only git and bash.

#[path = "../support/mod.rs"]
mod support;

mod portable;

#[cfg(unix)]
#[path = "."]
mod unix {
    mod agents;
    mod attempts;
    mod attribution;
    mod baselines;
    mod bisect;
    mod carried_files;
    mod clean;
    mod commits;
    mod conditions;
    mod debug_log;
    mod debug_loop;
    mod deliveries;
    mod delivery;
    mod doubts;
    mod exact_commits;
    mod failures;
    mod follow_ups;
    mod formats;
    mod input;
    mod isolated_runs;
    mod isolated_tools;
    mod isolated_users_work;
    mod kills;
    mod leaks;
    mod limits;
    mod logging;
    mod name_case;
    mod other_systems;
    mod outside_text;
    mod permissions;
    mod processes;
    mod proof;
    mod provoke;
    mod pull_requests;
    mod queue;
    mod records;
    mod resume;
    mod review;
    mod script;
    mod sequences;
    mod setup;
    mod side_by_side;
    mod swebench;
    mod sweep;
    mod terminal;
    mod test_files;
    mod unattended;
    mod undo;
    mod users_work;
    mod verdicts;
    mod verify;
}
