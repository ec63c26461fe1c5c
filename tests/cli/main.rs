//! The real binary against a scripted agent. These need only git and a POSIX shell.

#[path = "../support/mod.rs"]
mod support;

mod portable;

#[cfg(unix)]
#[path = "."]
mod unix {
    mod agents;
    mod attribution;
    mod debug_log;
    mod debug_loop;
    mod failures;
    mod formats;
    mod input;
    mod processes;
    mod proof;
    mod script;
    mod swebench;
    mod sweep;
    mod terminal;
    mod unattended;
    mod users_work;
    mod verify;
}
