//! Paths and files as git records them.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A path below the tree's root, with `/` between its parts. Bytes, because file names need not be text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TreePath(pub(super) Vec<u8>);

impl TreePath {
    pub fn new(relative: &Path) -> Self {
        let parts: Vec<_> = relative.iter().map(|part| part.as_encoded_bytes()).collect();
        Self(parts.join(&b'/'))
    }

    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        root.join(native(&self.0))
    }

    /// For git's command line, which takes `/` on every system.
    pub(super) fn as_argument(&self) -> std::ffi::OsString {
        if cfg!(windows) { self.text().into_owned().into() } else { native(&self.0).into() }
    }

    /// `inner`, below this folder.
    pub(super) fn join(&self, inner: &Self) -> Self {
        Self([&self.0[..], &inner.0].concat())
    }

    /// The folders above it, outermost first, each with its closing `/`.
    pub(super) fn folders(&self) -> impl Iterator<Item = &[u8]> {
        memchr::memchr_iter(b'/', &self.0).map(|slash| &self.0[..=slash])
    }

    /// Whether it is named like the files in which people keep their keys.
    pub(super) fn is_dotenv(&self) -> bool {
        self.name().starts_with(b".env") || self.name().ends_with(b".env")
    }

    pub(super) fn name(&self) -> &[u8] {
        &self.0[self.folders().last().map_or(0, <[u8]>::len)..]
    }
}

impl std::borrow::Borrow<[u8]> for TreePath {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text())
    }
}

#[cfg(unix)]
pub(super) fn native(bytes: &[u8]) -> PathBuf {
    <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into()
}

#[cfg(windows)]
pub(super) fn native(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).replace('/', "\\").into()
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    File,
    Executable,
    Link,
}

impl Mode {
    /// The mode after merging these versions of a file, ancestor first. `None` if one is a link, which has no lines.
    pub(super) fn merged(versions: [&Entry; 3]) -> Option<Self> {
        let modes @ [ancestor, ours, theirs] = versions.map(|entry| entry.mode);
        (!modes.contains(&Self::Link)).then_some(if ours == ancestor { theirs } else { ours })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub mode: Mode,
    pub(super) blob: String,
}

impl Entry {
    /// `None` for git's way of saying that there is no file.
    pub(super) fn parse(mode: &str, blob: &str) -> Option<Self> {
        let mode = match mode {
            "100644" => Mode::File,
            "100755" => Mode::Executable,
            "120000" => Mode::Link,
            _ => return None,
        };
        Some(Self { mode, blob: blob.into() })
    }

    pub(super) fn octal(&self) -> &'static str {
        match self.mode {
            Mode::File => "100644",
            Mode::Executable => "100755",
            Mode::Link => "120000",
        }
    }
}

/// One path's way from one state to another. `None` is a file that is not there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: TreePath,
    pub from: Option<Entry>,
    pub to: Option<Entry>,
    /// The file is ignored by git, so it may hold secrets.
    pub ignored: bool,
}

impl Change {
    pub fn reversed(&self) -> Self {
        Self { from: self.to.clone(), to: self.from.clone(), ..self.clone() }
    }

    /// The same path, from the state that this change leaves it in to `to`.
    pub fn then(&self, to: Option<Entry>) -> Self {
        Self { from: self.to.clone(), to, ..self.clone() }
    }
}
