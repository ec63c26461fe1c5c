//! Creates and moves a run's own branch. The user's HEAD, index and files are not touched.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::Committer;
use crate::model::ids::CommitId;

impl Committer<'_> {
    /// Returns `wanted`, with a number appended if a local branch has that name or `is_taken` is true for it.
    fn free_branch_name(&self, wanted: &str, is_taken: impl Fn(&str) -> bool) -> Result<String> {
        let listed =
            self.git.text(["for-each-ref", "--format=%(refname:lstrip=2)", &format!("refs/heads/{wanted}*")])?;
        let local: HashSet<_> = listed.lines().collect();
        let mut name = wanted.to_owned();
        let mut number = 1;
        while local.contains(name.as_str()) || is_taken(&name) {
            number += 1;
            name = format!("{wanted}-{number}");
        }
        Ok(name)
    }

    /// Creates a branch at `commit`, and returns its name. That is `wanted`, with a number appended if it is taken.
    pub fn create_branch(&self, wanted: &str, commit: &CommitId) -> Result<String> {
        loop {
            let name = self.free_branch_name(wanted, |_| false)?;
            let Err(error) = self.git.run(["branch", "--no-track", "--", &name, commit]) else { return Ok(name) };
            // Another run may have taken the name just now.
            if self.tip_of(&name).is_none() {
                return Err(error).with_context(|| format!("cannot create the branch {name}"));
            }
        }
    }

    /// Renames a branch by appending a number, and returns the new name. It skips names for which `is_taken` is true.
    pub fn rename_branch(&self, old: &str, is_taken: impl Fn(&str) -> bool) -> Result<String> {
        let name = self.free_branch_name(old, is_taken)?;
        self.git.run(["branch", "--move", "--", old, &name])?;
        Ok(name)
    }

    /// Moves a branch from `old` to `new`. Fails if the user has moved the branch or has it checked out.
    pub fn advance_branch(&self, name: &str, old: &CommitId, new: &CommitId) -> Result<()> {
        ensure!(self.tip_of(name).as_deref() == Some(old), "the branch {name} has moved");
        self.git.run(["branch", "--no-track", "--force", "--", name, new])?;
        Ok(())
    }

    /// The commit at the tip of `branch`, or `None` if there is no such branch.
    pub fn tip_of(&self, branch: &str) -> Option<CommitId> {
        self.git.text(["rev-parse", "--verify", "--quiet", &format!("refs/heads/{branch}")]).ok().map(CommitId::new)
    }
}
