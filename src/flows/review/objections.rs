//! Keeps the files that an objection needs, and runs its command on the fix.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::workplace::ReviewWorkplace;
use crate::lab::edits::inline_tests;
use crate::lab::{Lab, TestCommand, Version};
use crate::model::claim;
use crate::model::evidence::{Refusal, Verdict};
use crate::model::experiment::ExpectedResult;
use crate::model::review::{Dispute, Objection};
use crate::model::settings::CommandLine;
use crate::model::trial::{Role, Trial};
use crate::proof::objection::is_met;
use crate::run::Run;
use crate::snapshots::{Change, Mode, TreePath};
use crate::store::{files, scratch};

/// A reviewer that adds more files than this has installed or generated something, and the rest are not kept.
const MAX_TEST_FILES: usize = 50;

pub enum ObjectionStatus {
    /// Every objection's command passes, or there are no objections.
    Met,
    Disputed(Dispute),
    Unmet(Box<Verdict>),
}

/// Tests the current claim against the earlier objections. `test` passed when the claim was judged.
pub async fn run_again(run: &mut Run<'_>, test: Option<&ExpectedResult>) -> Result<ObjectionStatus> {
    let objections: Vec<_> = run.state().reviews.objections().cloned().collect();
    for (index, objection) in objections.into_iter().enumerate() {
        let trial = try_command(run, &KeptFiles::of(run, index), &objection.command, &objection.files, test).await?;
        if is_met(objection.score, &trial) {
            continue;
        }
        return Ok(match claim::dispute(run.state()) {
            Some(reason) => ObjectionStatus::Disputed(Dispute { objection, reason }),
            None => ObjectionStatus::Unmet(Box::new(refusal(objection, trial))),
        });
    }
    Ok(ObjectionStatus::Met)
}

/// The folders that keep an objection's files as the reviewer wrote them, so that the fixer cannot edit them.
pub struct KeptFiles {
    pub scratch: PathBuf,
    /// The reviewer's other files, under their paths from the tree's root.
    tests: PathBuf,
}

impl KeptFiles {
    /// `index` is the objection's position among the run's objections, from 0.
    pub fn of(run: &Run<'_>, index: usize) -> Self {
        let records = run.session.project.records_dir.run_dir(&run.header.id);
        let name = format!("objection-{}", index + 1);
        Self { scratch: records.join(&name), tests: records.join(name + "-tests") }
    }

    /// Keeps the files that the reviewer has added to its copy, and the tests that it has edited there. Returns their
    /// paths. Its edits to the source are dropped, because the objection has to hold against the fix as it is.
    pub fn keep_tests(&self, copy: &mut Lab, run: &Run<'_>, command: &str) -> Result<Vec<String>> {
        let (trees, protected) = (run.trees().context("a review needs snapshots")?, run.protected()?);
        let now = copy.checkout_mut().snapshot()?;
        let new_ignored = copy.checkout_mut().new_ignored()?;
        let (root, snapshots) = (copy.checkout().root(), copy.checkout().snapshots());
        let text_of = |entry| snapshots.read_or_empty(entry).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let mut test_code = command.to_owned();
        let mut tests = Vec::new();
        for Change { path, from, to, .. } in &snapshots.tree_changes(&trees.head.tree, &now.tree)? {
            let is_test = from.is_none()
                || protected.covers(&path.text())
                || inline_tests::has_new_tests(&path.text(), &text_of(from)?, &text_of(to)?);
            if is_test && tests.len() < MAX_TEST_FILES {
                test_code.push_str(&text_of(to)?);
                tests.push(path.clone());
            }
        }
        // Most new ignored files are output, so only the data that a test names is kept.
        let is_named = |path: &TreePath| test_code.contains(&*String::from_utf8_lossy(path.name()));
        tests.extend(new_ignored.into_iter().filter(|path| is_named(path) && !is_executable(&path.under(root))));
        tests.retain(|path| path.under(root).symlink_metadata().is_ok_and(|found| found.is_file()));
        for path in &tests {
            let kept = path.under(&self.tests);
            files::create_private_dir(kept.parent().unwrap_or(&self.tests))?;
            fs::copy(path.under(root), kept).context("cannot keep the reviewer's test")?;
        }
        Ok(tests.iter().map(TreePath::to_string).collect())
    }

    /// Puts the objection's files in the scratch folder of `dir`, where the fixer or the user can read them.
    pub fn show_in(&self, dir: &Path, tests: &[String]) -> Result<()> {
        scratch::copy(&self.scratch, &scratch::folder_in(dir));
        for path in tests {
            files::write_user_file(&dir.join(readable_copy(path)), fs::read(self.tests.join(path))?)?;
        }
        Ok(())
    }

    /// The changes that put the reviewer's `tests` in place. A source file gets only the tests that are inside it.
    fn additions(&self, tests: &[String], run: &Run<'_>) -> Result<Vec<Change>> {
        let (snapshots, protected) = (run.checkout().snapshots(), run.protected()?);
        let mut changes = Vec::new();
        for path in tests {
            let kept = self.tests.join(path);
            let mut contents = fs::read(&kept)?;
            if let (false, Ok(source)) = (protected.covers(path), fs::read_to_string(run.checkout().root().join(path)))
                && let Some(joined) = inline_tests::transplant(path, &String::from_utf8_lossy(&contents), &source)
            {
                contents = joined.into_bytes();
            }
            let mode = if is_executable(&kept) { Mode::Executable } else { Mode::File };
            let to = Some(snapshots.entry_for(&contents, mode)?);
            changes.push(Change { path: TreePath::new(Path::new(path)), from: None, to, ignored: false });
        }
        Ok(changes)
    }
}

fn is_executable(file: &Path) -> bool {
    which::which(file).is_ok()
}

/// Where a reviewer's test can be read. The extension keeps test runners from finding it there.
pub fn readable_copy(path: &str) -> String {
    format!(".daveloop/scratch/reviewer/{path}.txt")
}

/// Runs an objection's command on a fresh copy of the fix, with the reviewer's files in place.
pub async fn try_command(
    run: &mut Run<'_>,
    kept: &KeptFiles,
    command: &str,
    tests: &[String],
    test: Option<&ExpectedResult>,
) -> Result<Trial> {
    kept.show_in(run.dir(), tests)?;
    let changes = kept.additions(tests, run)?;
    let version = Version::Changed { changes: &changes, description: "with the reviewer's tests" };
    let mut workplace = ReviewWorkplace::open(run, test).await?;
    let command = CommandLine::Shell(command.into());
    let trial = workplace.run(run, TestCommand::shown_until_failure(Role::Objection, &command), version).await;
    workplace.close();
    trial
}

pub fn refusal(objection: Objection, trial: Trial) -> Verdict {
    let refusal = Refusal::Objection(Box::new(Objection { score: trial.score(), ..objection }));
    Verdict::Refused { refusal, output: trial.output, fallback: None }
}
