//! What daveloop does, told from the top. Flows emit events and never print.

mod budget;
mod conditions;
pub mod fix;
pub mod history;
mod inbox;
pub mod init;
mod order;
mod preview;
mod project;
pub mod queue;
mod recorder;
pub mod records;
pub mod recovery;
pub mod resume;
mod run;
mod runtime;
pub mod script;
mod session;
pub mod survey;
pub mod swebench;
pub mod sweep;
pub mod undo;
pub mod verify;
mod workplace;

pub use budget::Budget;
pub use order::Order;
pub use preview::PreviewPart;
pub use project::Project;
pub use runtime::block_on;
pub use session::{Session, Ticket};
