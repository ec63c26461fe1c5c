//! What a run's tests have taught so far. A resumed run learns it again.

use std::collections::HashMap;
use std::time::SystemTime;

use crate::model::snapshot::Snapshot;
use crate::model::trial::Trial;

#[derive(Clone, Default)]
pub struct Memory {
    /// The snapshot that the folder was last known to hold.
    tree: Option<Snapshot>,
    pub(super) build: Build,
    /// By command. Its first run settles that, so that it has the same conditions on every tree.
    pub(super) needs_terminal: HashMap<String, bool>,
    /// When the last command began, after its build.
    pub(super) last_start: Option<SystemTime>,
}

/// How the result of `--build` stands to the files in the folder.
#[derive(Clone, Default)]
pub(super) enum Build {
    #[default]
    NotYet,
    /// A swap has begun or ended since.
    Stale,
    Current,
    Failed(Box<Trial>),
}

impl Memory {
    /// Without a snapshot, anything may have changed.
    pub fn set_snapshot(&mut self, tree: Option<&Snapshot>) {
        // A build that failed may have been mended from outside the tree, as by installing a compiler.
        if tree.is_none() || tree != self.tree.as_ref() || matches!(self.build, Build::Failed(_)) {
            self.build = Build::NotYet;
        }
        self.tree = tree.cloned();
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.tree.as_ref()
    }

    /// Notes that a swap has begun or ended.
    pub fn mark_build_stale(&mut self) {
        self.build = Build::Stale;
    }

    pub fn forget_build(&mut self) {
        self.build = Build::NotYet;
    }

    /// Whether the last command ran on a tree that has since been swapped out.
    pub fn has_stale_build(&self) -> bool {
        matches!(self.build, Build::Stale)
    }
}
