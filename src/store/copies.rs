//! Where private copies are, and which run each belongs to.
//!
//! A copy is in the user's state folder: inside the project, tools that look upwards would find the original. A note
//! among the project's records names the copy, and a note in the copy names that note. So a copy is found again after
//! a crash, and one whose project has been deleted is known to be nobody's.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::files;
use super::liveness::Liveness;
use super::records_dir::RecordsDir;
use super::user_dir::UserDir;
use crate::model::ids::RunId;
use crate::model::text;
use crate::process;

/// Longer than a dead run's keepers take to end what it started.
const PATIENCE: Duration = Duration::from_secs(10);
const OWNER: &str = "owner";

/// The right to the folder that holds a run's copy. If it is dropped without [`Self::remove`], the next command does
/// that.
pub struct CopyFolder {
    path: PathBuf,
    note: PathBuf,
    /// On the note. It is free only once the run and all that it started are gone.
    lock: File,
    /// On the note of the owner. Inside a mount or a container, the owner may look gone when it is not.
    in_use: Option<File>,
    /// For an extra copy: shows other commands that its process is alive. A run has its own such lock.
    liveness: Option<Liveness>,
}

impl CopyFolder {
    /// The same for each start of a run, since an agent finds its conversation by the folder that it worked in.
    fn path_for(records_dir: &RecordsDir, id: &RunId) -> Result<PathBuf> {
        let hash = text::stable_hash(note_of(records_dir, id).as_os_str().as_encoded_bytes());
        let all = all_sites()?;
        files::create_private_dir(&all)?;
        // Programs report their folder without links, and what they report must be recognised.
        let all = files::real_path(&all)?;
        ensure!(
            !all.starts_with(records_dir.root()),
            "private copies are kept in {}, which is inside the project; set XDG_STATE_HOME to a folder outside it",
            all.display()
        );
        Ok(all.join(format!("{:012x}", hash >> 16)))
    }

    pub fn create(records_dir: &RecordsDir, id: &RunId) -> Result<Self> {
        remove_orphans();
        let path = Self::path_for(records_dir, id)?;
        let note = note_of(records_dir, id);
        ensure!(
            !note.exists(),
            "the previous private copy of run {id} has not been removed yet; run `daveloop list` to see why"
        );
        files::create_private_dir(&notes(records_dir))?;
        let mut lock = files::open_to_lock(&note)?;
        lock.lock().with_context(|| format!("cannot lock {}", note.display()))?;
        process::share_with_children(&lock);
        let written = lock.write_all(path.as_os_str().as_encoded_bytes());
        let mut site = Self { path, note, lock, in_use: None, liveness: None };
        if let Err(error) = written.map_err(anyhow::Error::from).and_then(|()| site.occupy()) {
            let _ = site.remove();
            return Err(error);
        }
        Ok(site)
    }

    /// A site for a further copy that a run needs for some `purpose`, such as a bisection.
    pub fn create_extra(records_dir: &RecordsDir, run: &RunId, purpose: &str) -> Result<Self> {
        let id = run.part(purpose);
        let records = records_dir.run_dir(&id);
        files::create_private_dir(&records)?;
        let liveness = Liveness::claim(&records)?;
        let mut site = Self::create(records_dir, &id)?;
        site.liveness = Some(liveness);
        Ok(site)
    }

    /// The site that a dead run has left. `None` if another command has seen to it.
    pub fn take_over(records_dir: &RecordsDir, id: &RunId) -> Result<Option<Self>> {
        let note = note_of(records_dir, id);
        let Ok(lock) = File::open(&note) else { return Ok(None) };
        let deadline = Instant::now() + PATIENCE;
        while matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
            if records_dir.is_live(id) {
                return Ok(None);
            }
            if Instant::now() > deadline {
                bail!(
                    "a process from run {id} still holds the lock {}; end the process, or delete the file",
                    note.display()
                );
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        if records_dir.is_live(id) || !note.exists() {
            return Ok(None);
        }
        let path = PathBuf::from(io::read_to_string(&lock)?);
        let is_ours = match owner_of(&path) {
            // A project that has been moved keeps its copies. A duplicate of a project has only the notes.
            Some(owner) => owner == note || !owner.exists(),
            None => false,
        };
        if !is_ours {
            fs::remove_file(&note)?;
            return Ok(None);
        }
        Ok(Some(Self { path, note, lock, in_use: None, liveness: None }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn occupy(&mut self) -> Result<()> {
        files::create_private_dir(&self.path)?;
        let owner = self.path.join(OWNER);
        files::write_whole(&owner, self.note.as_os_str().as_encoded_bytes())?;
        let in_use = self.in_use.insert(File::open(owner)?);
        in_use.lock_shared()?;
        self.empty()
    }

    /// Leaves the site as it is when new.
    pub fn empty(&self) -> Result<()> {
        remove_contents(&self.path).with_context(|| format!("cannot empty {}", self.path.display()))
    }

    pub fn remove(mut self) -> Result<()> {
        self.in_use = None;
        remove_site(&self.path).with_context(|| format!("cannot remove the private copy {}", self.path.display()))?;
        fs::remove_file(&self.note).with_context(|| format!("cannot remove {}", self.note.display()))
    }
}

impl Drop for CopyFolder {
    /// Closing the file would not do, since the processes of other runs have inherited it.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

/// The runs that have a copy, live or dead.
pub fn runs_with_a_copy(records_dir: &RecordsDir) -> Vec<RunId> {
    files::entries_in(&notes(records_dir))
        .iter()
        .filter_map(|note| note.file_name().into_string().ok())
        .map(RunId::new)
        .collect()
}

/// Removes the copies of runs whose records are gone.
pub fn remove_orphans() {
    let Ok(all) = all_sites() else { return };
    for site in files::entries_in(&all) {
        let site = site.path();
        let has_no_owner = owner_of(&site).is_some_and(|note| note.try_exists().is_ok_and(|exists| !exists));
        if has_no_owner && File::open(site.join(OWNER)).is_ok_and(|owner| owner.try_lock().is_ok()) {
            let _ = remove_site(&site);
        }
    }
}

fn all_sites() -> Result<PathBuf> {
    Ok(UserDir::State.path()?.join("copies"))
}

fn notes(records_dir: &RecordsDir) -> PathBuf {
    // The path differs with the folder that a command is given in, until it is resolved.
    files::real_path(records_dir.path()).unwrap_or_else(|_| records_dir.path().into()).join("copies")
}

fn note_of(records_dir: &RecordsDir, id: &RunId) -> PathBuf {
    notes(records_dir).join(id.as_str())
}

fn owner_of(site: &Path) -> Option<PathBuf> {
    fs::read_to_string(site.join(OWNER)).ok().map(PathBuf::from)
}

/// The note of the owner goes last, so that a removal which is cut short can be taken up again.
fn remove_site(site: &Path) -> io::Result<()> {
    if !site.exists() {
        return Ok(());
    }
    remove_contents(site)?;
    fs::remove_dir_all(site)
}

fn remove_contents(site: &Path) -> io::Result<()> {
    for entry in fs::read_dir(site)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name() == OWNER {
            continue;
        }
        if !entry.file_type()?.is_dir() {
            fs::remove_file(path)?;
        } else if fs::remove_dir_all(&path).is_err() {
            open_up(&path);
            fs::remove_dir_all(path)?;
        }
    }
    Ok(())
}

/// Go's module cache and an overlay's spare folder are among those that their owner may not read or write.
fn open_up(folder: &Path) {
    #[cfg(unix)]
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    for entry in files::entries_in(folder) {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            open_up(&entry.path());
        }
    }
}
