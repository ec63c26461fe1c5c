//! The top-level logic of each command. Flows emit events and never print.

mod attempts;
pub mod bisect;
pub mod clean;
pub mod fix;
pub mod init;
mod preview;
pub mod provoke;
pub mod queue;
pub mod resume;
mod review;
pub mod script;
pub mod swebench;
pub mod sweep;
pub mod verify;

pub use preview::PreviewPart;
