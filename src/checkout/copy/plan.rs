//! Lists what a copy is made of, before any of it is written.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata, Permissions};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use ignore::WalkBuilder;

use crate::checkout::Checkout;
use crate::checkout::bytecode::BYTECODE_FOLDER;
use crate::snapshots::Repository;

/// An ignored folder within these limits is copied even in a mount. Unlike an overlay, it can then be deleted, as build
/// scripts like to do, and the user's later builds do not show in it.
const SMALL_FOLDER: Size = Size { files: 300, bytes: 32 << 20 };
/// The limits for all such folders together.
const ALL_SMALL_FOLDERS: Size = Size { files: 1500, bytes: 128 << 20 };
/// bubblewrap takes only so many arguments.
const MOST_OVERLAYS: usize = 1000;
/// A folder that holds one of these is where CMake or Meson builds. Its files name the sources by their whole paths.
const BUILD_MARKERS: [&str; 2] = ["CMakeCache.txt", "meson-private"];

pub struct Source<'a> {
    pub checkout: &'a Checkout,
    /// The ignored files, and the folders that are ignored whole.
    pub ignored: HashSet<PathBuf>,
    pub may_overlay: bool,
}

#[derive(Default)]
pub struct Plan {
    /// Each comes before those inside it.
    pub folders: Vec<Folder>,
    pub files: Vec<File>,
    pub links: Vec<Link>,
    /// Ignored folders that are not copied, because the mount shows them.
    pub overlays: Vec<Route>,
    /// Ignored folders that hold installed packages.
    pub installs: Vec<Route>,
    pub repositories: Vec<CopiedRepository>,
    pub unreadable: Vec<PathBuf>,
    in_small_folders: Size,
}

#[derive(Clone)]
pub struct Route {
    pub from: PathBuf,
    pub to: PathBuf,
}

pub struct Folder {
    pub path: PathBuf,
    pub permissions: Permissions,
}

pub struct File {
    pub route: Route,
    pub bytes: u64,
    /// `None` for a source file. It gets the time of the copy, so that nothing that was built from it counts as fresh.
    pub modified: Option<SystemTime>,
    /// Whether a tool may have written the project's own path into it.
    pub may_name_paths: bool,
}

pub struct Link {
    pub route: Route,
    pub is_ignored: bool,
    /// How many steps upwards stay within what is copied together with it.
    pub depth: usize,
}

pub struct CopiedRepository {
    pub original: Repository,
    pub copy: Repository,
}

#[derive(Clone, Copy, Default)]
struct Size {
    files: u64,
    bytes: u64,
}

/// What the walk knows of the folder that it is in.
#[derive(Clone, Copy, Default)]
struct Position {
    depth: usize,
    is_ignored: bool,
    in_environment: bool,
    in_build: bool,
}

impl Route {
    fn below(&self, name: &OsStr) -> Self {
        Self { from: self.from.join(name), to: self.to.join(name) }
    }

    fn is_named(&self, name: &str) -> bool {
        self.from.file_name().is_some_and(|own| own == name)
    }

    fn is_in_folder_named(&self, name: &str) -> bool {
        self.from.parent().is_some_and(|folder| folder.ends_with(name))
    }
}

impl Plan {
    pub fn of(source: &Source, copy: &Path) -> Result<Self> {
        let mut plan = Self::default();
        let root = source.checkout.root();
        if let Some(repository) = &source.checkout.repository {
            plan.add_repository(repository.clone(), copy)?;
        }
        let route = Route { from: root.into(), to: copy.into() };
        plan.add_folder(Some(source), &route, &root.metadata()?, Position::default())?;
        Ok(plan)
    }

    pub fn add_environment(&mut self, folder: &Path, copy: &Path) -> Result<()> {
        let route = Route { from: folder.into(), to: copy.into() };
        self.installs.push(route.clone());
        self.add_folder(None, &route, &folder.metadata()?, Position { is_ignored: true, ..Position::default() })
    }

    pub fn bytes(&self) -> u64 {
        // Even a tiny file takes a block.
        const BLOCK: u64 = 4096;
        let in_files: u64 = self.files.iter().map(|file| file.bytes.next_multiple_of(BLOCK)).sum();
        in_files + self.folders.len() as u64 * BLOCK
    }

    /// Every repository gets a whole git directory of its own, also where the original is a submodule or a worktree.
    fn add_repository(&mut self, original: Repository, root: &Path) -> Result<()> {
        let copy = original.copied_to(root);
        let first_file = self.files.len();
        self.folders
            .push(Folder { path: copy.git_dir.clone(), permissions: original.git_dir.metadata()?.permissions() });
        for part in original.parts_to_copy().context("cannot read the git directory")? {
            // Some tools make these parts links, through which the copy would write to the original.
            let Ok(metadata) = part.metadata() else { continue };
            let route = Route { to: copy.git_dir.join(part.file_name().unwrap_or_default()), from: part };
            self.add_entry(None, route, &metadata, Position { is_ignored: true, ..Position::default() })?;
        }

        // A lock is that of a git command at work in the original. Of two files for one path, the later counts.
        let mut taken = HashSet::new();
        for file in self.files.split_off(first_file).into_iter().rev() {
            let is_lock = file.route.from.extension().is_some_and(|ending| ending == "lock");
            if !is_lock && taken.insert(file.route.to.clone()) {
                self.files.push(file);
            }
        }
        self.repositories.push(CopiedRepository { original, copy });
        Ok(())
    }

    /// `source` is `None` where everything is copied as it is.
    fn add_folder(
        &mut self,
        source: Option<&Source>,
        route: &Route,
        metadata: &Metadata,
        mut position: Position,
    ) -> Result<()> {
        let Some(entries) = self.entries_of(&route.from)? else { return Ok(()) };
        self.folders.push(Folder { path: route.to.clone(), permissions: metadata.permissions() });
        let holds = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        position.in_environment |= holds("pyvenv.cfg");
        position.in_build |= BUILD_MARKERS.into_iter().any(holds);
        for (name, metadata) in entries {
            let inner = route.below(&name);
            match source {
                Some(source) => self.add_from_project(source, inner, &metadata, position)?,
                None => self.add_entry(None, inner, &metadata, position)?,
            }
        }
        Ok(())
    }

    /// For a file or folder that is not inside an ignored one.
    fn add_from_project(&mut self, source: &Source, route: Route, found: &Metadata, position: Position) -> Result<()> {
        if route.is_named(".git") {
            return self.add_nested_repository(source, &route, position);
        }
        if is_left_out(source, &route, found) {
            return Ok(());
        }
        let is_own = route.is_named(".daveloop");
        if !source.ignored.contains(&route.from) || is_own {
            return self.add_entry(Some(source), route, found, position);
        }
        let position = Position { is_ignored: true, ..position };
        if found.is_dir() && holds_packages(&route, position) {
            self.installs.push(route.clone());
        }
        if found.is_file() {
            // Such as `.env`, or a Makefile that `configure` has written.
            self.add_file(route, found, true, true);
        } else if found.is_dir() && source.may_overlay && self.is_worth_an_overlay(&route.from) {
            self.overlays.push(route);
        } else if !found.is_symlink() || !leads_to_shared_build(&route, source.checkout.root()) {
            self.add_entry(None, route, found, position)?;
        }
        Ok(())
    }

    fn add_nested_repository(&mut self, source: &Source, dot_git: &Route, position: Position) -> Result<()> {
        let (Some(folder), Some(copy)) = (dot_git.from.parent(), dot_git.to.parent()) else { return Ok(()) };
        // The project's own repository is in the plan already.
        if position.depth == 0 || folder == source.checkout.root() {
            return Ok(());
        }
        match Repository::containing(folder) {
            Some(repository) if repository.root == folder => self.add_repository(repository, copy),
            _ => Ok(()),
        }
    }

    /// Sockets, pipes and devices are passed over.
    fn add_entry(&mut self, source: Option<&Source>, route: Route, found: &Metadata, position: Position) -> Result<()> {
        if found.is_dir() {
            self.add_folder(source, &route, found, Position { depth: position.depth + 1, ..position })?;
        } else if found.is_symlink() {
            self.links.push(Link { route, is_ignored: position.is_ignored, depth: position.depth });
        } else if found.is_file() {
            let may_name_paths = position.is_ignored && is_written_by_installer_or_build(&route, position);
            self.add_file(route, found, position.is_ignored, may_name_paths);
        }
        Ok(())
    }

    fn add_file(&mut self, route: Route, found: &Metadata, is_ignored: bool, may_name_paths: bool) {
        let modified = if is_ignored { found.modified().ok() } else { None };
        self.files.push(File { route, bytes: found.len(), modified, may_name_paths });
    }

    /// `None` if the folder has just been deleted, or may not be read.
    fn entries_of(&mut self, folder: &Path) -> Result<Option<Vec<(OsString, Metadata)>>> {
        let listing = match fs::read_dir(folder) {
            Ok(listing) => listing,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                self.unreadable.push(folder.into());
                return Ok(None);
            }
            Err(error) => return Err(error).with_context(|| format!("cannot read {}", folder.display())),
        };
        let mut entries = Vec::new();
        for entry in listing.flatten() {
            if let Ok(metadata) = entry.metadata() {
                entries.push((entry.file_name(), metadata));
            }
        }
        Ok(Some(entries))
    }

    /// A folder for which the answer is no counts against the limits of all small folders.
    fn is_worth_an_overlay(&mut self, folder: &Path) -> bool {
        if self.overlays.len() >= MOST_OVERLAYS || fs::read_dir(folder).is_err() {
            return false;
        }
        let mut size = Size::default();
        let mut total = self.in_small_folders;
        for entry in WalkBuilder::new(folder).standard_filters(false).build().flatten() {
            let bytes = entry.metadata().map_or(0, |file| file.len());
            size.add_file(bytes);
            total.add_file(bytes);
            if size.exceeds(SMALL_FOLDER) || total.exceeds(ALL_SMALL_FOLDERS) {
                return true;
            }
        }
        self.in_small_folders = total;
        false
    }
}

impl Size {
    fn add_file(&mut self, bytes: u64) {
        self.files += 1;
        self.bytes += bytes;
    }

    fn exceeds(self, limit: Self) -> bool {
        self.files > limit.files || self.bytes > limit.bytes
    }
}

/// Python's compiled files are of no use beside sources with new times, and daveloop's logs stay where they are.
fn is_left_out(source: &Source, route: &Route, found: &Metadata) -> bool {
    let is_bytecode = found.is_dir() && route.is_named(BYTECODE_FOLDER) && source.ignored.contains(&route.from);
    let is_record = route.is_in_folder_named(".daveloop") && (route.is_named("logs") || route.is_named("records"));
    is_bytecode || is_record || source.checkout.is_log_file(&route.from)
}

/// A build folder that both trees use would hold now the one's programs and now the other's.
fn leads_to_shared_build(link: &Route, project: &Path) -> bool {
    let Ok(folder) = link.from.canonicalize() else { return false };
    let is_build = link.is_named("target")
        || BUILD_MARKERS.iter().chain(&[".rustc_info.json"]).any(|marker| folder.join(marker).exists());
    is_build && !folder.starts_with(project)
}

/// An environment that has an ignore file of its own is listed part by part.
fn holds_packages(folder: &Route, position: Position) -> bool {
    folder.is_named("node_modules")
        || folder.from.join("pyvenv.cfg").exists()
        || (position.in_environment && (folder.is_named("lib") || folder.is_named("Lib")))
}

fn is_written_by_installer_or_build(file: &Route, position: Position) -> bool {
    let is_in_any = |folders: &[&str]| folders.iter().any(|name| file.is_in_folder_named(name));
    let is_pythons = file.is_named("pyvenv.cfg")
        || file.is_named("direct_url.json")
        || is_in_any(&["bin", "Scripts", "site-packages"]);
    // pnpm writes scripts where npm makes links, and notes in `node_modules` itself which project it is of.
    let is_nodes = is_in_any(&[".bin", "node_modules"]);
    position.in_build || (position.in_environment && is_pythons) || is_nodes
}
