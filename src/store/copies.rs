//! Where private copies are, and which run each belongs to.
//!
//! A copy is kept in the user's state folder, because inside the project, tools that search parent folders would find
//! the original. A note file in the project's records holds the path of the copy, and an owner file in the copy holds
//! the path of the note. So a copy can be found after a crash, and a copy whose project has been deleted can be
//! recognised as an orphan.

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

/// How long to wait for the note's lock. This is longer than a dead run's keepers take to end its processes.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const OWNER_FILE: &str = "owner";

/// Exclusive ownership of the folder that holds a run's private copy. If this is dropped without [`Self::remove`], the
/// next command removes the folder.
pub struct CopyFolder {
    path: PathBuf,
    note: PathBuf,
    /// The lock on the note. It is free only once the run and all of its processes have ended.
    lock: File,
    /// A lock on the owner file, which keeps the copy from being removed as an orphan. Inside a mount or a container,
    /// the note may appear to be missing when it is not.
    in_use: Option<File>,
    /// Shows other commands that the process using an extra copy is alive. A run holds its own liveness lock.
    liveness: Option<Liveness>,
}

impl CopyFolder {
    /// The path of a run's copy. It is the same each time the run starts, because an agent finds its conversation by
    /// its working folder.
    fn path_for(records_dir: &RecordsDir, id: &RunId) -> Result<PathBuf> {
        let hash = text::stable_hash(note_of(records_dir, id).as_os_str().as_encoded_bytes());
        let all = copies_dir()?;
        files::create_private_dir(&all)?;
        // Resolve symlinks, because programs report resolved paths, and those must be recognised.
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
        files::create_private_dir(&notes_dir(records_dir))?;
        let mut lock = files::open_to_lock(&note)?;
        lock.lock().with_context(|| format!("cannot lock {}", note.display()))?;
        process::share_with_children(&lock);
        let written = lock.write_all(path.as_os_str().as_encoded_bytes());
        let mut folder = Self { path, note, lock, in_use: None, liveness: None };
        if let Err(error) = written.map_err(anyhow::Error::from).and_then(|()| folder.initialise()) {
            let _ = folder.remove();
            return Err(error);
        }
        Ok(folder)
    }

    /// Creates the folder for an extra copy that a run needs for some `purpose`, such as a bisection.
    pub fn create_extra(records_dir: &RecordsDir, run: &RunId, purpose: &str) -> Result<Self> {
        let id = run.part(purpose);
        let records = records_dir.run_dir(&id);
        files::create_private_dir(&records)?;
        let liveness = Liveness::claim(&records)?;
        let mut folder = Self::create(records_dir, &id)?;
        folder.liveness = Some(liveness);
        Ok(folder)
    }

    /// Takes over the folder that a dead run left behind. Returns `None` if another command has already handled it, if
    /// the run is live, or if the folder does not belong to this project.
    pub fn take_over(records_dir: &RecordsDir, id: &RunId) -> Result<Option<Self>> {
        let note = note_of(records_dir, id);
        let Ok(lock) = File::open(&note) else { return Ok(None) };
        let deadline = Instant::now() + LOCK_TIMEOUT;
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
            // A project that has been moved still owns its copies. A duplicate of a project has the same notes, but
            // does not own the copies.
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

    fn initialise(&mut self) -> Result<()> {
        files::create_private_dir(&self.path)?;
        let owner = self.path.join(OWNER_FILE);
        files::write_atomically(&owner, self.note.as_os_str().as_encoded_bytes())?;
        let in_use = self.in_use.insert(File::open(owner)?);
        in_use.lock_shared()?;
        self.empty()
    }

    /// Removes everything in the folder except the owner file.
    pub fn empty(&self) -> Result<()> {
        remove_contents(&self.path).with_context(|| format!("cannot empty {}", self.path.display()))
    }

    pub fn remove(mut self) -> Result<()> {
        self.in_use = None;
        remove_copy_folder(&self.path)
            .with_context(|| format!("cannot remove the private copy {}", self.path.display()))?;
        fs::remove_file(&self.note).with_context(|| format!("cannot remove {}", self.note.display()))
    }
}

impl Drop for CopyFolder {
    /// Unlocks explicitly. Closing the file is not enough, because the processes of other runs have inherited it.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

/// The runs that have a copy, live or dead.
pub fn runs_with_a_copy(records_dir: &RecordsDir) -> Vec<RunId> {
    files::entries_in(&notes_dir(records_dir))
        .iter()
        .filter_map(|note| note.file_name().into_string().ok())
        .map(RunId::new)
        .collect()
}

/// Removes the copies of runs whose records are gone.
pub fn remove_orphans() {
    let Ok(all) = copies_dir() else { return };
    for folder in files::entries_in(&all) {
        let folder = folder.path();
        let has_no_owner = owner_of(&folder).is_some_and(|note| note.try_exists().is_ok_and(|exists| !exists));
        if has_no_owner && File::open(folder.join(OWNER_FILE)).is_ok_and(|owner| owner.try_lock().is_ok()) {
            let _ = remove_copy_folder(&folder);
        }
    }
}

fn copies_dir() -> Result<PathBuf> {
    Ok(UserDir::State.path()?.join("copies"))
}

fn notes_dir(records_dir: &RecordsDir) -> PathBuf {
    // Resolve the path, because otherwise it depends on the folder in which the command was run.
    files::real_path(records_dir.path()).unwrap_or_else(|_| records_dir.path().into()).join("copies")
}

fn note_of(records_dir: &RecordsDir, id: &RunId) -> PathBuf {
    notes_dir(records_dir).join(id.as_str())
}

fn owner_of(folder: &Path) -> Option<PathBuf> {
    fs::read_to_string(folder.join(OWNER_FILE)).ok().map(PathBuf::from)
}

/// Removes a copy's folder. The owner file is removed last, so that an interrupted removal can be resumed.
fn remove_copy_folder(folder: &Path) -> io::Result<()> {
    if !folder.exists() {
        return Ok(());
    }
    remove_contents(folder)?;
    fs::remove_dir_all(folder)
}

fn remove_contents(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name() == OWNER_FILE {
            continue;
        }
        if !entry.file_type()?.is_dir() {
            fs::remove_file(path)?;
        } else if fs::remove_dir_all(&path).is_err() {
            make_removable(&path);
            fs::remove_dir_all(path)?;
        }
    }
    Ok(())
}

/// Recursively gives the owner full access to folders. Some, such as Go's module cache and an overlay's work folder,
/// cannot be removed otherwise.
fn make_removable(folder: &Path) {
    #[cfg(unix)]
    let _ = fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
    for entry in files::entries_in(folder) {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            make_removable(&entry.path());
        }
    }
}
