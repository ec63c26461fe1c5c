//! How a run ends, and the one place where that becomes an exit status.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::evidence::Evidence;

pub const EXIT_FAILED: u8 = 1;
pub const EXIT_USAGE: u8 = 2;
pub const EXIT_STILL_GOING: u8 = 124;
pub const EXIT_INTERRUPTED: u8 = 130;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "ending", rename_all = "snake_case")]
pub enum Ending {
    Resolved {
        evidence: Box<Evidence>,
    },
    /// A sweep left no finding open.
    Clean,
    /// The command passed before any turn.
    NothingToFix,
    /// The agent insisted on a fix that changed no file.
    Unchanged,
    Blocked,
    NeedsInput {
        question: String,
    },
    Stalled {
        reason: String,
    },
    MaxIterations,
    Limit {
        reason: String,
    },
    Error {
        message: String,
    },
    /// The agent could not work on this task, though it may on another.
    Failed {
        message: String,
    },
    /// The user's command could not start.
    BadInput {
        message: String,
    },
    Interrupted,
}

impl Ending {
    pub fn resolved(evidence: Evidence) -> Self {
        Self::Resolved { evidence: Box::new(evidence) }
    }

    pub fn outcome(&self) -> &'static str {
        match self {
            Self::Resolved { .. } | Self::Clean => "resolved",
            Self::NothingToFix | Self::Unchanged => "unchanged",
            Self::Blocked => "blocked",
            Self::NeedsInput { .. } => "needs_input",
            Self::Stalled { .. } => "stalled",
            Self::MaxIterations => "max_iterations",
            Self::Limit { .. } => "limit",
            Self::Error { .. } | Self::Failed { .. } | Self::BadInput { .. } => "error",
            Self::Interrupted => "interrupted",
        }
    }

    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Resolved { .. } | Self::Clean | Self::NothingToFix => 0,
            Self::BadInput { .. } => EXIT_USAGE,
            Self::Interrupted => EXIT_INTERRUPTED,
            _ => EXIT_FAILED,
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Stalled { reason } | Self::Limit { reason } => Some(reason),
            Self::Error { message } | Self::Failed { message } | Self::BadInput { message } => Some(message),
            _ => None,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.exit_status() == 0
    }

    /// Whether the cause lies outside the task, so that the next task would meet it too.
    pub fn is_external(&self) -> bool {
        matches!(self, Self::Limit { .. } | Self::Error { .. } | Self::BadInput { .. } | Self::Interrupted)
    }
}

/// An ending that is reached in the middle of something. It travels as an error, so that `?` unwinds to the flow.
#[derive(Clone, Debug)]
pub struct Halt(pub Ending);

impl Halt {
    pub fn limit(reason: impl Into<String>) -> Self {
        Self(Ending::Limit { reason: reason.into() })
    }
}

impl Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0.reason().unwrap_or(self.0.outcome()))
    }
}

impl std::error::Error for Halt {}

impl From<anyhow::Error> for Ending {
    fn from(error: anyhow::Error) -> Self {
        error
            .downcast_ref::<Halt>()
            .map_or_else(|| Self::Error { message: format!("{error:#}") }, |halt| halt.0.clone())
    }
}
