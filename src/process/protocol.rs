//! The protocol between daveloop and a keeper. Each request is one line of JSON on the keeper's stdin.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::command::Command;

/// How long processes have between being asked to end and being killed.
pub const GRACE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub enum KeeperRequest {
    /// Starts the command. It is the first request, and is sent only once.
    Start(Box<Command>),
    Write(String),
    CloseInput,
    /// Kills the command's orphans. The keeper answers with one line, which is their number.
    EndStrays,
    Terminate,
    Kill,
}
