//! Paths as git records them.

use std::borrow::{Borrow, Cow};
use std::ffi::OsString;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A path relative to the tree's root, with `/` as the separator. It is stored as bytes, because file names need not be
/// valid UTF-8.
///
/// A folder's path ends with `/`, and the root's path is empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TreePath(Vec<u8>);

impl TreePath {
    pub const ROOT: Self = Self(Vec::new());

    pub fn new(relative: &Path) -> Self {
        let parts: Vec<_> = relative.iter().map(|part| part.as_encoded_bytes()).collect();
        Self(parts.join(&b'/'))
    }

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        root.join(native_path(&self.0))
    }

    /// The path as an argument for git, which expects `/` on every system.
    pub(super) fn as_argument(&self) -> OsString {
        if cfg!(windows) { self.text().into_owned().into() } else { native_path(&self.0).into() }
    }

    /// This path as a folder, with a trailing `/`.
    pub fn as_folder(&self) -> Self {
        Self([&self.0[..], b"/"].concat())
    }

    pub fn is_folder(&self) -> bool {
        self.0.ends_with(b"/")
    }

    /// The path of `inner` below this folder.
    pub fn join(&self, inner: &Self) -> Self {
        Self([&self.0[..], &inner.0].concat())
    }

    /// Whether this path is `folder` or is below it.
    pub fn is_in(&self, folder: &Self) -> bool {
        self.0.starts_with(&folder.0)
    }

    /// This path relative to `folder`, which must contain it.
    pub fn relative_to(&self, folder: &Self) -> Self {
        Self(self.0[folder.0.len()..].into())
    }

    /// The folders above this path, outermost first, each with its trailing `/`.
    pub fn folders(&self) -> impl Iterator<Item = &[u8]> {
        memchr::memchr_iter(b'/', &self.0).map(|slash| &self.0[..=slash])
    }

    pub fn name(&self) -> &[u8] {
        let start = self.folders().last().map_or(0, <[u8]>::len);
        &self.0[start..]
    }

    /// The last part of a folder's path. `None` for a file.
    pub fn folder_name(&self) -> Option<&[u8]> {
        self.0.strip_suffix(b"/")?.rsplit(|byte| *byte == b'/').next()
    }

    /// Whether the name starts or ends with `.env`. Such files often hold secrets.
    pub fn is_dotenv(&self) -> bool {
        self.name().starts_with(b".env") || self.name().ends_with(b".env")
    }

    /// The folder of the innermost submodule or nested repository that holds this file, in the tree at `root`.
    pub fn nested_repository(&self, root: &Path) -> Option<Self> {
        self.folders().map(Self::from_bytes).filter(|folder| folder.is_repository(root)).last()
    }

    /// Whether this folder is the top of a repository, in the tree at `root`.
    pub fn is_repository(&self, root: &Path) -> bool {
        self.under(root).join(".git").exists()
    }
}

impl Borrow<[u8]> for TreePath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text())
    }
}

/// Converts a path from git's output to the system's own form.
#[cfg(unix)]
pub fn native_path(bytes: &[u8]) -> PathBuf {
    use std::os::unix::ffi::OsStrExt;

    std::ffi::OsStr::from_bytes(bytes).into()
}

/// Converts a path from git's output to the system's own form.
#[cfg(windows)]
pub fn native_path(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).replace('/', "\\").into()
}
