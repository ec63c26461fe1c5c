//! What daveloop keeps on disk, snapshots aside: settings, prompts, journals, logs, locks and messages.

mod backfill;
pub mod control;
pub mod files;
mod home;
pub mod journal;
pub mod lock;
pub mod logs;
pub mod prompts;
mod scribe;
pub mod settings;

pub use home::Home;
