//! What a lab remembers between commands. It is not stored, so a resumed run works it out again.

use std::collections::HashMap;
use std::time::SystemTime;

use crate::model::snapshot::Snapshot;
use crate::model::trial::Trial;

#[derive(Clone, Default)]
pub struct LabMemory {
    /// The snapshot that the folder was last known to hold.
    tree: Option<Snapshot>,
    pub(super) build: BuildState,
    /// Whether each command needs a terminal. The command's first run decides this, so that it runs under the same
    /// conditions on every tree.
    pub(super) needs_terminal: HashMap<String, bool>,
    /// When the last command began, after its build.
    pub(super) last_start: Option<SystemTime>,
}

/// Whether the output of `--build` matches the files in the folder.
#[derive(Clone, Default)]
pub(super) enum BuildState {
    #[default]
    NotYet,
    /// A swap has begun or ended since the last build.
    Stale,
    Current,
    Failed(Box<Trial>),
}

impl LabMemory {
    /// Records which snapshot the folder holds, and forgets the build unless it is still valid. `None` means that
    /// anything may have changed.
    pub fn set_snapshot(&mut self, tree: Option<&Snapshot>) {
        // A failed build may have been fixed from outside the tree, for example by installing a compiler.
        if tree.is_none() || tree != self.tree.as_ref() || matches!(self.build, BuildState::Failed(_)) {
            self.build = BuildState::NotYet;
        }
        self.tree = tree.cloned();
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.tree.as_ref()
    }

    /// Notes that a swap has begun or ended.
    pub fn mark_build_stale(&mut self) {
        self.build = BuildState::Stale;
    }

    pub fn forget_build(&mut self) {
        self.build = BuildState::NotYet;
    }

    /// Whether the last command ran on a tree that has since been swapped out.
    pub fn has_stale_build(&self) -> bool {
        matches!(self.build, BuildState::Stale)
    }
}
