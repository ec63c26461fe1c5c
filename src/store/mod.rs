//! What daveloop keeps on disk apart from snapshots: settings, prompts, journals, logs, locks and messages.

mod backfill;
mod background_writer;
pub mod control;
pub mod copies;
pub mod files;
pub mod journal;
mod liveness;
pub mod lock;
pub mod logs;
mod nesting;
pub mod own_files;
#[cfg(unix)]
mod ownership;
mod plain_folder;
pub mod prompts;
mod records_dir;
mod relocation;
pub mod run_secrets;
pub mod scratch;
pub mod settings;
mod store_lock;
mod user_dir;
pub mod watching;

pub use liveness::Liveness;
pub use records_dir::RecordsDir;
pub use store_lock::StoreLock;
pub use user_dir::UserDir;
