//! Finds the proofs of the fix that was accepted before a follow-up, and the tests that those proofs ran.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::Run;
use crate::model::evidence::Proof;
use crate::model::settings::CommandLine;
use crate::proof::EarlierProof;
use crate::snapshots::{Change, Mode, TreePath};
use crate::store::scratch::{self, ScratchListing};

impl Run<'_> {
    /// The proofs with which the run has ended before, each command once.
    pub(super) fn earlier_proofs(&self) -> Vec<EarlierProof> {
        let mut proofs: Vec<EarlierProof> = Vec::new();
        for earlier in self.state().before_each_follow_up() {
            let Some(evidence) = earlier.ending.as_ref().and_then(|ending| ending.evidence()) else { continue };
            let (command, result) = match (&evidence.proof, &earlier.settings().check) {
                (Proof::Verified(result), Some(check)) => (check.clone(), result),
                (Proof::Reproduced(result), _) => (CommandLine::Shell(self.unmasked(&result.command)), result),
                _ => continue,
            };
            if proofs.iter().all(|later| later.command != command) {
                proofs.push(EarlierProof { command, result: result.clone() });
            }
        }
        proofs
    }

    /// The changes that put the tests, the scripts of `proofs` and the scratch files back as they were accepted.
    pub(super) fn changes_to_accepted_tests(&self, proofs: &[EarlierProof]) -> Result<Vec<Change>> {
        let Some((without_edits, with_edits)) = self.state().follow_up_edits() else { return Ok(Vec::new()) };
        let commands: Vec<_> = proofs.iter().map(|proof| &proof.command).collect();
        let mut changes = self.change_between(without_edits, with_edits)?.edits.changes_to_tests_of(&commands);
        let (accepted, current) = (self.accepted_scratch_files(), scratch::folder_in(self.dir()));
        let folder = current.strip_prefix(self.checkout().root())?;
        for file in ScratchListing::of(&accepted).files() {
            if fs::read(accepted.join(file)).ok() != fs::read(current.join(file)).ok() {
                let path = TreePath::new(&folder.join(file));
                let from = self.checkout().entry_on_disk(&path)?;
                let to = self.checkout().snapshots().entry_for_file(&accepted.join(file), Mode::Executable)?;
                changes.push(Change { path, from, to: Some(to), ignored: true });
            }
        }
        Ok(changes)
    }

    /// Saves the scratch files as those of the accepted fix. No snapshot holds them, and its proof may need them.
    pub(super) fn save_accepted_scratch_files(&self) {
        scratch::replace(&scratch::folder_in(self.dir()), &self.accepted_scratch_files());
    }

    /// Saves the scratch files at the start of a follow-up, unless that was done when the fix was accepted.
    pub(super) fn ensure_accepted_scratch_files(&self) {
        if self.state().follow_up.is_some() && !self.accepted_scratch_files().exists() {
            self.save_accepted_scratch_files();
        }
    }

    fn accepted_scratch_files(&self) -> PathBuf {
        scratch::accepted_in(&self.session.project.records_dir.run_dir(&self.header.id))
    }
}
