//! The protocol between daveloop and a keeper. Each request is one line of JSON on the keeper's stdin.

use std::fmt::{self, Display};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::command::Command;

/// How long processes have between being asked to end and being killed.
pub const GRACE: Duration = Duration::from_secs(2);

/// A value that a keeper puts in its command's environment. It identifies the command's processes after their parents
/// have exited.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeeperMark(String);

impl KeeperMark {
    pub const VARIABLE: &str = "DAVELOOP_KEEPER";

    pub fn unique() -> Self {
        Self(uuid::Uuid::new_v4().to_string())
    }
}

impl Display for KeeperMark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Serialize, Deserialize)]
pub enum KeeperRequest {
    /// Starts the command. It is the first request, and is sent only once.
    Start(Box<Command>, KeeperMark),
    Write(String),
    CloseInput,
    Terminate,
    Kill,
}
