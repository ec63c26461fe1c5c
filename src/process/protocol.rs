//! What daveloop and a keeper agree on. Orders travel over the keeper's stdin, as one line of JSON each.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::command::Command;

/// How long processes have between being asked to end and being killed.
pub const GRACE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Comes first, and once.
    Start(Box<Command>),
    Write(String),
    CloseInput,
    Terminate,
    Kill,
}
