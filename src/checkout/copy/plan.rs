//! Lists everything that a copy will contain, before any of it is written.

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

/// An ignored folder within these limits is copied even in a mount. Unlike an overlay, a copy can be deleted, as build
/// scripts often do, and the user's later builds do not appear in it.
const SMALL_FOLDER: Size = Size { files: 300, bytes: 32 << 20 };
/// The limits for all such folders together.
const ALL_SMALL_FOLDERS: Size = Size { files: 1500, bytes: 128 << 20 };
/// bubblewrap limits its number of arguments.
const MAX_OVERLAYS: usize = 1000;
/// A folder that holds one of these is a CMake or Meson build folder. Its files refer to sources by absolute path.
const BUILD_MARKERS: [&str; 2] = ["CMakeCache.txt", "meson-private"];

pub struct CopySource<'a> {
    pub checkout: &'a Checkout,
    /// The ignored files, and the folders that are ignored whole.
    pub ignored: HashSet<PathBuf>,
    pub may_overlay: bool,
    /// Files whose folders must be copied, and not overlaid.
    pub to_write: Vec<PathBuf>,
}

impl CopySource<'_> {
    fn may_overlay(&self, folder: &Path) -> bool {
        self.may_overlay && !self.to_write.iter().any(|file| file.starts_with(folder))
    }
}

#[derive(Default)]
pub struct CopyPlan {
    /// The folders to create, parents first.
    pub folders: Vec<Folder>,
    pub files: Vec<File>,
    pub links: Vec<Link>,
    /// Ignored folders that are mounted as overlays instead of being copied.
    pub overlays: Vec<CopyRoute>,
    /// Ignored folders that hold installed packages.
    pub installs: Vec<CopyRoute>,
    pub repositories: Vec<CopiedRepository>,
    pub unreadable: Vec<PathBuf>,
    in_small_folders: Size,
}

/// The path of a file or folder in the original, and its path in the copy.
#[derive(Clone)]
pub struct CopyRoute {
    pub from: PathBuf,
    pub to: PathBuf,
}

pub struct Folder {
    pub path: PathBuf,
    pub permissions: Permissions,
}

pub struct File {
    pub route: CopyRoute,
    pub bytes: u64,
    /// The modification time to preserve. `None` for a source file, which gets the time of the copy so that nothing
    /// built from it counts as up to date.
    pub modified: Option<SystemTime>,
    /// Whether a tool may have written the project's own path into it.
    pub may_contain_paths: bool,
}

pub struct Link {
    pub route: CopyRoute,
    pub is_ignored: bool,
    /// How many `..` components stay inside the tree that the link is copied with.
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

/// What is known about the folder that the walk is in.
#[derive(Clone, Copy, Default)]
struct WalkPosition {
    depth: usize,
    is_ignored: bool,
    in_environment: bool,
    in_build: bool,
}

/// The kind of a file, which decides how it is copied.
#[derive(Clone, Copy, PartialEq)]
enum CopiedFileKind {
    /// A file that git does not ignore. It gets a new modification time.
    Visible,
    /// An ignored file. It keeps its modification time.
    Ignored,
    /// An ignored file that may contain the project's path, which a plain copy must rewrite.
    IgnoredWithPaths,
}

impl CopiedFileKind {
    fn of(file: &CopyRoute, position: WalkPosition) -> Self {
        if !position.is_ignored {
            Self::Visible
        } else if is_written_by_installer_or_build(file, position) {
            Self::IgnoredWithPaths
        } else {
            Self::Ignored
        }
    }
}

impl CopyRoute {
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

impl CopyPlan {
    pub fn of(source: &CopySource, copy: &Path) -> Result<Self> {
        let mut plan = Self::default();
        let root = source.checkout.root();
        if let Some(repository) = &source.checkout.repository {
            plan.add_repository(repository.clone(), copy)?;
        }
        let route = CopyRoute { from: root.into(), to: copy.into() };
        plan.add_folder(Some(source), &route, &root.metadata()?, WalkPosition::default())?;
        Ok(plan)
    }

    pub fn add_environment(&mut self, folder: &Path, copy: &Path) -> Result<()> {
        let route = CopyRoute { from: folder.into(), to: copy.into() };
        self.installs.push(route.clone());
        self.add_folder(None, &route, &folder.metadata()?, WalkPosition { is_ignored: true, ..WalkPosition::default() })
    }

    pub fn bytes(&self) -> u64 {
        // Even a tiny file takes a block.
        const BLOCK: u64 = 4096;
        let in_files: u64 = self.files.iter().map(|file| file.bytes.next_multiple_of(BLOCK)).sum();
        in_files + self.folders.len() as u64 * BLOCK
    }

    /// Adds a repository. It gets its own complete git directory, even if the original is a submodule or a worktree.
    fn add_repository(&mut self, original: Repository, root: &Path) -> Result<()> {
        let copy = original.copied_to(root);
        let first_file = self.files.len();
        self.folders
            .push(Folder { path: copy.git_dir.clone(), permissions: original.git_dir.metadata()?.permissions() });
        for part in original.parts_to_copy().context("cannot read the git directory")? {
            // Some tools make these parts symlinks. Follow them, or the copy would write to the original through them.
            let Ok(metadata) = part.metadata() else { continue };
            let route = CopyRoute { to: copy.git_dir.join(part.file_name().unwrap_or_default()), from: part };
            self.add_entry(None, route, &metadata, WalkPosition { is_ignored: true, ..WalkPosition::default() })?;
        }

        // Skip lock files, which belong to git commands running in the original. If two files have the same
        // destination, the later one wins.
        let mut taken = HashSet::new();
        for file in self.files.split_off(first_file).into_iter().rev() {
            let is_lock = file.route.from.extension().is_some_and(|extension| extension == "lock");
            if !is_lock && taken.insert(file.route.to.clone()) {
                self.files.push(file);
            }
        }
        self.repositories.push(CopiedRepository { original, copy });
        Ok(())
    }

    /// Adds a folder and its contents. If `source` is `None`, everything in it is copied without filtering.
    fn add_folder(
        &mut self,
        source: Option<&CopySource>,
        route: &CopyRoute,
        metadata: &Metadata,
        mut position: WalkPosition,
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

    /// Adds a file or folder that is not inside an ignored folder.
    fn add_from_project(
        &mut self,
        source: &CopySource,
        route: CopyRoute,
        found: &Metadata,
        position: WalkPosition,
    ) -> Result<()> {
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
        let position = WalkPosition { is_ignored: true, ..position };
        if found.is_dir() && holds_packages(&route.from) {
            self.installs.push(route.clone());
        }
        if found.is_file() {
            // Such as `.env`, or a Makefile that `configure` has written.
            self.add_file(route, found, CopiedFileKind::IgnoredWithPaths);
        } else if found.is_dir() && source.may_overlay(&route.from) && self.is_worth_an_overlay(&route.from) {
            self.overlays.push(route);
        } else if !found.is_symlink() || !leads_to_shared_build(&route, source.checkout.root()) {
            self.add_entry(None, route, found, position)?;
        }
        Ok(())
    }

    fn add_nested_repository(
        &mut self,
        source: &CopySource,
        dot_git: &CopyRoute,
        position: WalkPosition,
    ) -> Result<()> {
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

    /// Adds a folder, symlink or file. Sockets, pipes and devices are skipped.
    fn add_entry(
        &mut self,
        source: Option<&CopySource>,
        route: CopyRoute,
        found: &Metadata,
        position: WalkPosition,
    ) -> Result<()> {
        if found.is_dir() {
            self.add_folder(source, &route, found, WalkPosition { depth: position.depth + 1, ..position })?;
        } else if found.is_symlink() {
            self.links.push(Link { route, is_ignored: position.is_ignored, depth: position.depth });
        } else if found.is_file() {
            let kind = CopiedFileKind::of(&route, position);
            self.add_file(route, found, kind);
        }
        Ok(())
    }

    fn add_file(&mut self, route: CopyRoute, found: &Metadata, kind: CopiedFileKind) {
        let modified = if kind == CopiedFileKind::Visible { None } else { found.modified().ok() };
        let may_contain_paths = kind == CopiedFileKind::IgnoredWithPaths;
        self.files.push(File { route, bytes: found.len(), modified, may_contain_paths });
    }

    /// Lists a folder. `None` if it has just been deleted, or if permission is denied.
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

    /// Whether to mount an ignored folder as an overlay. A folder that is small enough to copy instead counts against
    /// [`ALL_SMALL_FOLDERS`].
    fn is_worth_an_overlay(&mut self, folder: &Path) -> bool {
        if self.overlays.len() >= MAX_OVERLAYS || fs::read_dir(folder).is_err() {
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

/// Whether to omit an entry from the copy. Python bytecode is useless once the sources have new times, and daveloop's
/// logs and records stay in the original.
fn is_left_out(source: &CopySource, route: &CopyRoute, found: &Metadata) -> bool {
    let is_bytecode = found.is_dir() && route.is_named(BYTECODE_FOLDER) && source.ignored.contains(&route.from);
    let is_record = route.is_in_folder_named(".daveloop") && (route.is_named("logs") || route.is_named("records"));
    is_bytecode || is_record || source.checkout.is_log_file(&route.from)
}

/// Whether a symlink points to a build folder outside the project. If both trees used that folder, each would overwrite
/// the other's binaries.
fn leads_to_shared_build(link: &CopyRoute, project: &Path) -> bool {
    let Ok(folder) = link.from.canonicalize() else { return false };
    let is_build = link.is_named("target")
        || BUILD_MARKERS.iter().chain(&[".rustc_info.json"]).any(|marker| folder.join(marker).exists());
    is_build && !folder.starts_with(project)
}

/// Whether an ignored folder holds installed packages. git lists an environment that has its own ignore file entry by
/// entry, so its `lib` folder counts too.
pub fn holds_packages(folder: &Path) -> bool {
    let is_environment = |folder: &Path| folder.join("pyvenv.cfg").exists();
    let is_library = folder.ends_with("lib") || folder.ends_with("Lib");
    folder.ends_with("node_modules")
        || is_environment(folder)
        || (is_library && folder.parent().is_some_and(is_environment))
}

fn is_written_by_installer_or_build(file: &CopyRoute, position: WalkPosition) -> bool {
    let is_in_any = |folders: &[&str]| folders.iter().any(|name| file.is_in_folder_named(name));
    let is_python_file = file.is_named("pyvenv.cfg")
        || file.is_named("direct_url.json")
        || is_in_any(&["bin", "Scripts", "site-packages"]);
    // pnpm writes scripts where npm makes links, and records the project's path directly in `node_modules`.
    let is_node_file = is_in_any(&[".bin", "node_modules"]);
    position.in_build || (position.in_environment && is_python_file) || is_node_file
}
