//! Reading what users bring, writing records safely, and finding the user's own folders.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::model::text;

const LARGEST_INPUT: u64 = 8 << 20;

/// Reads a text file in any common encoding.
pub fn read_text(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?, &path.display().to_string())
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    ensure!(!path.is_dir(), "{} is a folder, not a file", path.display());
    let file = File::open(path).map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!("no such file: {}; check the path", path.display()),
        _ => anyhow!("cannot read {}: {error}", path.display()),
    })?;
    read_bounded(file, &path.display().to_string())
}

pub fn read_bounded(source: impl Read, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(LARGEST_INPUT + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= LARGEST_INPUT, "{name} is over the limit of 8 MiB; cut it to the part that matters");
    Ok(bytes)
}

pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    text::decode(bytes).with_context(|| format!("{name} is binary, not text; save it as plain text"))
}

/// Options for a file that only its owner can read.
pub fn private() -> OpenOptions {
    #[cfg_attr(windows, expect(unused_mut))]
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).with_context(|| format!("cannot create {}", path.display()))
}

/// Readers see the old contents or the new, never a part. The file is private.
pub fn write_whole(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_and_rename(path, contents.as_ref(), None)
}

/// Writes one of the user's files, whole or not at all, and with the permissions that it had.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    match fs::metadata(path) {
        Ok(old) => write_and_rename(path, contents, Some(old.permissions())),
        Err(_) => write_ordinary(path, contents),
    }
}

fn write_and_rename(path: &Path, contents: &[u8], permissions: Option<fs::Permissions>) -> Result<()> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
        file.write_all(contents)?;
        permissions.map_or(Ok(()), |it| file.as_file().set_permissions(it))?;
        io::Result::Ok(file.persist(path)?)
    };
    write().map(drop).with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file of the user's own, with ordinary permissions and any folders it needs.
pub fn write_ordinary(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, contents));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Opens a file of lines for appending, after dropping a last line that a crash cut short.
pub fn open_for_lines(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let mut file = options.read(true).append(true).create(true).open(path)?;
    let (mut buffer, mut read, mut whole) = (vec![0; 64 << 10], 0, 0);
    while let count @ 1.. = file.read(&mut buffer)? {
        whole = memchr::memrchr(b'\n', &buffer[..count]).map_or(whole, |end| read + end + 1);
        read += count;
    }
    if whole < read {
        File::options().write(true).open(path)?.set_len(whole as u64)?;
    }
    Ok(file)
}

/// An absolute path without links, and on Windows without the `\\?\` that other programs stumble over.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    if cfg!(windows) {
        std::path::absolute(path).and_then(|path| path.metadata().map(|_| path))
    } else {
        path.canonicalize()
    }
}

#[derive(Clone, Copy)]
pub enum UserDir {
    Config,
    State,
    Cache,
}

impl UserDir {
    /// daveloop's own folder of this kind.
    pub fn path(self) -> Result<PathBuf> {
        let (xdg, windows, below_home) = match self {
            Self::Config => ("XDG_CONFIG_HOME", "APPDATA", ".config"),
            Self::State => ("XDG_STATE_HOME", "LOCALAPPDATA", ".local/state"),
            Self::Cache => ("XDG_CACHE_HOME", "LOCALAPPDATA", ".cache"),
        };
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let base = variable(xdg).or_else(|| variable(windows).filter(|_| cfg!(windows)));
        let base = base.or_else(|| Some(std::env::home_dir()?.join(below_home)));
        Ok(base.with_context(|| format!("cannot find your home folder; set HOME or {xdg}"))?.join("daveloop"))
    }
}
