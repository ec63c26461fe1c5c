//! The ids of runs, trees and commits. Each has its own type, so that one cannot be passed for another.
//!
//! All are stored as plain strings, and can be read as a `&str`.

use std::fmt::{self, Display};
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// Separates a run's id from the name of a part of it, as in `20260131_235959.2` for its second attempt.
pub const PART_SEPARATOR: char = '.';

macro_rules! id_type {
    ($(#[$comment:meta])* $name:ident) => {
        $(#[$comment])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn new(id: impl Into<String>) -> Self {
                Self(id.into())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id_type! {
    /// The id of a run, or of a part of one such as an attempt. It begins with the time at which the run was created.
    RunId
}

id_type! {
    /// The id of a git tree: a set of files with their contents.
    TreeId
}

id_type! {
    /// The full id of a git commit, as opposed to a name for one such as a branch.
    CommitId
}

impl TreeId {
    /// The tree without any files, in a repository whose ids are SHA-1.
    pub fn empty() -> Self {
        Self::new("4b825dc642cb6eb9a060e54bf8d69288fbee4904")
    }
}

impl RunId {
    /// The id that `--dry-run` prints, since it creates no run.
    pub fn placeholder() -> Self {
        Self::new("ID")
    }

    pub fn part(&self, name: impl Display) -> Self {
        Self(format!("{self}{PART_SEPARATOR}{name}"))
    }

    /// The id of the run that this is a part of. For a whole run, that is its own id.
    pub fn whole_run(&self) -> Self {
        Self::new(self.split(PART_SEPARATOR).next().unwrap_or(self))
    }
}
