//! The folder to work in, with the tree that it belongs to and the location of that tree's records.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::checkout::{Checkout, RunLogs};
use crate::model::header::Header;
use crate::model::isolation::Origin;
use crate::model::place::Place;
use crate::process::Stop;
use crate::snapshots::{Repository, Snapshots, git_is_installed};
use crate::store::own_files::own_files;
use crate::store::{RecordsDir, files};

#[derive(Clone)]
pub struct Project {
    pub dir: PathBuf,
    /// The repository's root, or `dir` itself in a plain folder.
    pub root: PathBuf,
    pub records_dir: RecordsDir,
    repository: Option<Repository>,
}

impl Project {
    pub fn locate(given: &Path) -> Result<Self> {
        let dir = match files::real_path(given) {
            Ok(dir) if dir.is_dir() => dir,
            Ok(_) => bail!("{} is not a directory; --dir takes the project's folder", given.display()),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("no such directory: {}; check the path", given.display())
            }
            Err(error) => bail!("cannot open the directory {}: {error}", given.display()),
        };
        let Some(repository) = Repository::containing(&dir) else {
            return Ok(Self { root: dir.clone(), records_dir: RecordsDir::of_folder(&dir)?, dir, repository: None });
        };
        let records_dir = RecordsDir::of_repository(&repository.root, &repository.common_dir, &repository.git_dir)?;
        Ok(Self { dir, root: repository.root.clone(), records_dir, repository: Some(repository) })
    }

    /// The git repository that contains the project. `None` in a plain folder.
    pub fn repository(&self) -> Option<&Repository> {
        self.repository.as_ref()
    }

    /// Returns the repository, or fails with "`purpose` needs a git repository".
    pub fn repository_for(&self, purpose: &str) -> Result<&Repository> {
        self.repository().with_context(|| {
            let cause = self.why_not_a_repository().unwrap_or_else(|| format!("{} is not in one", self.dir.display()));
            format!("{purpose} needs a git repository, and {cause}")
        })
    }

    pub fn is_repository(&self) -> bool {
        self.repository.is_some()
    }

    /// Explains why a folder that looks like a repository is treated as a plain folder.
    pub fn why_not_a_repository(&self) -> Option<String> {
        if self.is_repository() || !git_is_installed() {
            return None;
        }
        Repository::why_unusable(&self.dir)
    }

    /// The user's own checkout.
    pub fn checkout(&self) -> Checkout {
        self.checkout_with_records_in(self.records_dir.path())
    }

    fn checkout_with_records_in(&self, records: &Path) -> Checkout {
        let snapshots = Snapshots::new(self.records_dir.path(), self.repository());
        Checkout::new(&self.root, self.repository.clone(), snapshots, records)
    }

    /// The user's checkout, set up to keep backups in this run's records and to ignore its logs.
    pub fn checkout_for(&self, run: &Header) -> Checkout {
        self.checkout().keeping_backups_in(self.records_dir.run_dir(&run.id)).ignoring_logs(self.logs_of(run))
    }

    /// Lets `inspect` take snapshots of the user's checkout, before the runs that will work in `place` exist.
    ///
    /// Runs in private copies hold no lock on the user's folder, so their snapshots use temporary records.
    pub fn inspect_checkout<T>(
        &self,
        place: Place,
        logs: RunLogs,
        inspect: impl FnOnce(Checkout) -> Result<T>,
    ) -> Result<T> {
        if place == Place::UsersFolder {
            return inspect(self.checkout().ignoring_logs(logs));
        }
        let _swap_lock = self.checkout().hold_off_swaps(&Stop::only_if_urgent())?;
        let records = tempfile::tempdir_in(self.records_dir.path()).context("cannot write to the snapshot store")?;
        let result = inspect(self.checkout_with_records_in(records.path()).ignoring_logs(logs));
        self.checkout().snapshots().drop_indexes(records.path());
        result
    }

    /// Takes a snapshot of the user's folder, from which a private copy can be made later.
    pub fn origin_for(&self, run: &Header) -> Result<Origin> {
        self.inspect_checkout(run.place, self.logs_of(run), |mut checkout| {
            let snapshot = checkout.first_snapshot(&own_files(&run.settings, &run.dir), None)?;
            Ok(Origin { snapshot, commit: checkout.head_commit() })
        })
    }

    /// The logs that the project's recorded runs may have in `log_dir`.
    pub fn logs_in(&self, log_dir: &Path) -> RunLogs {
        RunLogs { folder: files::real_path(log_dir).unwrap_or_else(|_| log_dir.into()), runs: self.records_dir.ids() }
    }

    /// The logs in the run's log folder, including those of the run and its queue, which may have no journals yet.
    fn logs_of(&self, run: &Header) -> RunLogs {
        let mut logs = self.logs_in(&run.log_dir);
        logs.runs.push(run.id.clone());
        logs.runs.extend_from_slice(&run.queue);
        logs
    }
}
