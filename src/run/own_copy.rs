//! The life of an isolated run's private copy: it is laid out for each start, and removed at each end.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::project::Project;
use super::records::own_files;
use super::workplace::Workplace;
use crate::checkout::{Checkout, CopyRequest, PrivateCopy};
use crate::model::header::Header;
use crate::model::isolation::{CopyForm, CopyPlace, Isolation};
use crate::model::outcome::Halt;
use crate::model::settings::CommandLine;
use crate::model::snapshot::Snapshot;
use crate::model::state::State;
use crate::model::text;
use crate::process::Stop;
use crate::snapshots::{Change, Snapshots};
use crate::store::copies::Site;
use crate::store::{files, lock, scratch};

/// How often a copy is begun again because the user committed or switched branches while it was made.
const MOST_ATTEMPTS: usize = 3;

pub struct OwnCopy {
    pub files: PrivateCopy,
    /// What the user should be told when the run starts.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    site: Site,
}

/// Makes a run's copy. The run's settings must be those that it is to go on with.
pub fn lay_out(project: &Project, run: &State, stop: &Stop) -> Result<Workplace> {
    let site = Site::create(&project.home, &run.header.id)?;
    let mut layout = Layout { project, run, stop, site: &site, notes: Vec::new() };
    match layout.copy_and_restore() {
        Ok((checkout, files)) => {
            let dir = dir_in(&files.place, project, &run.header);
            let warnings = warnings_about(&files, project);
            Ok(Workplace { checkout, dir, copy: Some(OwnCopy { files, notes: layout.notes, warnings, site }) })
        }
        Err(error) => {
            // If this fails, the next command tries again.
            let _ = remove(site, project.checkout().snapshots());
            Err(error).context("cannot make a private copy")
        }
    }
}

/// The checkout of the copy that a dead run has left at `site`. `None` if it never came to work there.
pub fn checkout_left_at(site: &Site, project: &Project, run: &State) -> Option<Checkout> {
    let root = &run.copy.as_ref()?.path;
    let is_there = root.starts_with(site.path()) && root.exists();
    is_there.then(|| project.checkout_for(&run.header).copied_to(root, &records_in(site)))
}

/// Saves what is worth having of a copy and is in no snapshot.
pub fn keep_scratch_files(project: &Project, run: &State) {
    if let Some(place) = &run.copy {
        let kept = scratch::kept_in(&project.home.run_dir(&run.header.id));
        scratch::carry(&scratch::folder_in(&dir_in(place, project, &run.header)), &kept);
    }
}

pub fn remove(site: Site, snapshots: &Snapshots) -> Result<()> {
    snapshots.drop_indexes(&records_in(&site));
    site.remove()
}

impl OwnCopy {
    /// In the records it would be out of the agent's reach, since a mounted copy covers them.
    pub fn rules_file(&self) -> PathBuf {
        self.site.path().join("rules.md")
    }

    /// A report that is too long for a prompt is among the logs, which the copy lacks.
    pub fn bring_in_report(&self, run: &Header) {
        let report = run.report_path();
        let in_copy = PathBuf::from(self.files.entrance.on_disk(&report.to_string_lossy()));
        if in_copy != report
            && let Ok(text) = std::fs::read(report)
        {
            let _ = files::write_ordinary(&in_copy, text);
        }
    }

    pub fn remove(self, snapshots: &Snapshots) -> Result<()> {
        // The mount goes first.
        drop(self.files);
        remove(self.site, snapshots)
    }
}

struct Layout<'a> {
    project: &'a Project,
    run: &'a State,
    stop: &'a Stop,
    site: &'a Site,
    notes: Vec<String>,
}

impl Layout<'_> {
    fn copy_and_restore(&mut self) -> Result<(Checkout, PrivateCopy)> {
        let header = &self.run.header;
        let original = self.project.checkout_for(header);
        let copy = self.copy_at_rest(&original)?;
        let records = records_in(self.site);
        files::create_private_dir(&records)?;
        original.snapshots().drop_indexes(&records);
        let mut checkout = original.copied_to(&copy.place.path, &records);

        let dir = dir_in(&copy.place, self.project, header);
        self.restore(&mut checkout, &copy, &dir)?;
        files::create_private_dir(&scratch::folder_in(&dir))?;
        scratch::carry(&scratch::kept_in(&self.project.home.run_dir(&header.id)), &scratch::folder_in(&dir));
        Ok((checkout, copy))
    }

    /// A copy that is made during a branch switch has some files of each branch.
    fn copy_at_rest(&mut self, original: &Checkout) -> Result<PrivateCopy> {
        for _ in 1..MOST_ATTEMPTS {
            let commit = original.head_commit();
            let copy = self.copy_in_first_form_that_works(original)?;
            if original.head_commit() == commit {
                return Ok(copy);
            }
            drop(copy);
            self.notes.clear();
            self.site.empty()?;
        }
        self.copy_in_first_form_that_works(original)
    }

    fn copy_in_first_form_that_works(&mut self, original: &Checkout) -> Result<PrivateCopy> {
        let words = command_words(&self.run.header);
        let copy_as = |form| {
            let dir = &self.run.header.dir;
            original.make_copy(&CopyRequest {
                site: self.site.path(),
                form,
                dir,
                command_words: &words,
                stop: self.stop,
            })
        };
        // An agent finds its conversation by the folder that it worked in, so a plain copy stays one.
        let was_plain = self.run.copy.as_ref().is_some_and(|place| place.form == CopyForm::Plain);
        match self.run.settings().isolation {
            Isolation::Mount => copy_as(CopyForm::Mount).context("isolation is \"mount\", which did not work"),
            Isolation::Copy => copy_as(CopyForm::Plain),
            Isolation::Auto if was_plain || !cfg!(target_os = "linux") => copy_as(CopyForm::Plain),
            Isolation::Auto => match copy_as(CopyForm::Mount) {
                Err(error) if !error.is::<Halt>() => {
                    self.notes.push(format!("The copy is a plain one, since it could not be mounted: {error:#}"));
                    self.site.empty()?;
                    copy_as(CopyForm::Plain)
                }
                mounted => mounted,
            },
        }
    }

    /// Takes the copy back from the user's folder as it is now to where the run left off, or was meant to begin.
    ///
    /// Ignored files stay as they are now, unless the run has changed them: the user may have added a missing key.
    fn restore(&mut self, checkout: &mut Checkout, copy: &PrivateCopy, dir: &Path) -> Result<()> {
        let State { header, trees, start_commit, .. } = self.run;
        let (wanted, commit) = match (trees, &header.origin) {
            (Some(trees), _) => (&trees.head, start_commit),
            (None, Some(origin)) => (&origin.snapshot, &origin.commit),
            (None, None) => return Ok(()),
        };
        if let Some(commit) = commit
            && let Err(error) = checkout.return_to(commit, wanted.branch.as_deref())
        {
            self.notes.push(format!("The copy's git is not on the commit at which the run began: {error:#}"));
        }
        let own = [own_files(&header.settings, dir), copy.overlaid.clone()].concat();
        let now = checkout.first_snapshot(&own, Some(wanted))?;
        let snapshots = checkout.snapshots();
        let by_run = match trees {
            Some(trees) => snapshots.changes(&trees.base, &trees.head)?,
            None => Vec::new(),
        };
        let is_by_run = |change: &Change| by_run.iter().any(|own| own.path == change.path);
        let mut changes = snapshots.changes(&now, wanted)?;
        changes.retain(|change| is_by_run(change) || !(change.ignored || copy.retargeted.contains(&change.path)));
        if trees.is_some() {
            self.notes.push("The copy is as the run left it. What you have edited since is not in it.".into());
        }
        let restored = snapshots.with_changes(&now, &changes)?;
        checkout.reset_to(&Snapshot { permissions: wanted.permissions.clone(), ..restored })
    }
}

fn records_in(site: &Site) -> PathBuf {
    site.path().join("records")
}

/// The folder of the copy in which the run works.
fn dir_in(place: &CopyPlace, project: &Project, run: &Header) -> PathBuf {
    let below = run.dir.strip_prefix(&project.root).unwrap_or(Path::new(""));
    place.path.join(below).components().collect()
}

fn command_words(run: &Header) -> Vec<String> {
    let settings = &run.settings;
    let lines = run.suites().into_iter().chain(settings.build.clone()).chain(settings.serve.clone());
    let mut words = Vec::new();
    for command in lines.map(CommandLine::Shell).chain(settings.check.clone()) {
        words.extend(command.words().into_iter().map(String::from));
    }
    words
}

fn warnings_about(copy: &PrivateCopy, project: &Project) -> Vec<String> {
    let mut warnings = Vec::new();
    if !copy.unreadable.is_empty() {
        let names: Vec<_> =
            copy.unreadable.iter().map(|path| path.strip_prefix(&project.root).unwrap_or(path).display()).collect();
        warnings.push(format!("Not in the copy, being unreadable: {}", text::list(&names, 10)));
    }
    if let Some(id) = lock::active_run(&project.home) {
        warnings.push(format!("Run {id} is at work in the project's folder, so the copy has its unfinished edits."));
    }
    warnings
}
