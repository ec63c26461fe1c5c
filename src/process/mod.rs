//! The only code that spawns processes. Every long-running command runs under a [keeper], so none outlives daveloop.

mod capture;
mod child;
mod command;
pub mod debug_log;
mod detach;
mod environment;
mod file_lock;
mod github_tokens;
mod heartbeat;
pub mod keeper;
mod keeper_event;
mod limits;
mod lines;
mod load;
mod mount;
mod namespaces;
mod output_files;
mod path_mapping;
#[cfg(unix)]
mod process_table;
mod protocol;
mod redirects;
mod responder;
mod sandbox;
mod shell;
mod socket_filter;
mod stop;

#[cfg_attr(unix, path = "unix/awake.rs")]
#[cfg_attr(windows, path = "windows/awake.rs")]
mod awake;
#[cfg_attr(unix, path = "unix/os.rs")]
#[cfg_attr(windows, path = "windows/os.rs")]
mod os;
#[cfg_attr(unix, path = "unix/tree.rs")]
#[cfg_attr(windows, path = "windows/tree.rs")]
mod tree;

pub use awake::KeepAwake;
pub use capture::{Capture, Captured};
pub use child::{Child, Chunk};
pub use command::Command;
pub use detach::respawn_detached;
pub use environment::{known_secrets, learn_secrets, secrets};
pub use file_lock::FileLock;
pub use github_tokens::withhold_github_tokens;
pub use heartbeat::time_of_death;
pub use limits::ResourceLimits;
pub use lines::{HeadTail, OutputLine, Splitter};
pub use load::BusyProcessors;
pub use mount::{Mount, MountLayer};
pub use os::{leave_terminal, owns_terminal, private_file, share_with_children, wait_for_typed_line};
pub use output_files::output_files;
pub use path_mapping::PathMapping;
pub use redirects::Redirects;
pub use responder::Responder;
pub use sandbox::Sandbox;
pub use shell::find_shell;
pub use stop::Stop;
