//! Reading what users bring, and writing files safely.

use std::fs::{self, DirBuilder, DirEntry, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::model::text;
use crate::process;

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
    ensure!(bytes.len() as u64 <= LARGEST_INPUT, "{name} is over the limit of 8 MiB; shorten it to the relevant part");
    Ok(bytes)
}

pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    text::decode(bytes).with_context(|| format!("{name} is binary, not text; save it as plain text"))
}

/// Options for a file that only its owner can read.
pub fn private() -> OpenOptions {
    process::private_file()
}

pub(super) fn open_to_lock(path: &Path) -> Result<File> {
    private().write(true).create(true).open(path).map_err(|error| cannot("open", path, &error))
}

/// What can be listed in a folder. One that is missing or unreadable counts as empty.
pub(super) fn entries_in(folder: &Path) -> Vec<DirEntry> {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().collect(),
        Err(_) => Vec::new(),
    }
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    private_dirs().recursive(true).create(path).map_err(|error| cannot("create", path, &error))
}

/// Returns false if it is there already.
pub(super) fn create_new_private_dir(path: &Path) -> Result<bool> {
    match private_dirs().create(path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(cannot("create", path, &error)),
    }
}

fn private_dirs() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(false);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

fn cannot(verb: &str, path: &Path, error: &io::Error) -> anyhow::Error {
    let remedy = match error.kind() {
        ErrorKind::PermissionDenied => {
            "; if daveloop was killed while running as root, run `sudo daveloop list` to restore file ownership"
        }
        _ => "",
    };
    anyhow!("cannot {verb} {}: {error}{remedy}", path.display())
}

/// Readers see the old contents or the new, never a part. The file is private.
pub fn write_whole(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_and_rename(path, contents.as_ref(), None).with_context(|| cannot_write(path))
}

/// Writes one of the user's files, whole or not at all, and with the permissions that it had.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    match fs::metadata(path) {
        Ok(old) => write_and_rename(path, contents, Some(old.permissions())).with_context(|| cannot_write(path)),
        Err(_) => write_ordinary(path, contents),
    }
}

fn write_and_rename(path: &Path, contents: &[u8], permissions: Option<fs::Permissions>) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(contents)?;
    if let Some(permissions) = permissions {
        file.as_file().set_permissions(permissions)?;
    }
    file.persist(path)?;
    Ok(())
}

/// Writes a file of the user's own, with ordinary permissions and any folders it needs.
pub fn write_ordinary(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).with_context(|| cannot_write(path))?;
    }
    fs::write(path, contents).with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Opens a file of lines for appending, after dropping a last line that a crash cut short.
pub fn open_for_lines(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let mut file = options.read(true).append(true).create(true).open(path)?;
    let mut buffer = vec![0; 64 << 10];
    let mut length = 0;
    let mut end_of_whole_lines = 0;
    loop {
        let count = file.read(&mut buffer)?;
        if count == 0 {
            break;
        }
        if let Some(line_end) = memchr::memrchr(b'\n', &buffer[..count]) {
            end_of_whole_lines = length + line_end + 1;
        }
        length += count;
    }
    if end_of_whole_lines < length {
        // Windows cannot shorten a file through a handle that only appends.
        File::options().write(true).open(path)?.set_len(end_of_whole_lines as u64)?;
    }
    Ok(file)
}

/// An absolute path without links, and on Windows without the `\\?\` that other programs stumble over.
/// Fails if nothing is there.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    if cfg!(windows) {
        let absolute = std::path::absolute(path)?;
        absolute.metadata()?;
        Ok(absolute)
    } else {
        path.canonicalize()
    }
}
