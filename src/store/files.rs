//! Reads the user's input files, and writes files safely.

use std::fs::{self, DirBuilder, DirEntry, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use crate::model::text;
use crate::process;

const MAX_INPUT_BYTES: u64 = 8 << 20;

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
    source.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= MAX_INPUT_BYTES,
        "{name} is over the limit of 8 MiB; shorten it to the relevant part"
    );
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
    private().write(true).create(true).open(path).map_err(|error| io_error("open", path, &error))
}

/// The entries of a folder. A missing or unreadable folder counts as empty.
pub fn entries_in(folder: &Path) -> Vec<DirEntry> {
    match fs::read_dir(folder) {
        Ok(entries) => entries.flatten().collect(),
        Err(_) => Vec::new(),
    }
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    private_dirs().recursive(true).create(path).map_err(|error| io_error("create", path, &error))
}

/// Creates a folder that only its owner can enter. Returns false if it already exists.
pub(super) fn create_new_private_dir(path: &Path) -> Result<bool> {
    match private_dirs().create(path) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(io_error("create", path, &error)),
    }
}

fn private_dirs() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(false);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
}

fn io_error(verb: &str, path: &Path, error: &io::Error) -> anyhow::Error {
    let advice = match error.kind() {
        ErrorKind::PermissionDenied => {
            "; if daveloop was killed while running as root, run `sudo daveloop list` to restore file ownership"
        }
        _ => "",
    };
    anyhow!("cannot {verb} {}: {error}{advice}", path.display())
}

/// Writes a file that only its owner can read. Readers see the old contents or the new, never a partial write.
pub fn write_atomically(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_and_rename(path, contents.as_ref(), None).with_context(|| cannot_write(path))
}

/// Replaces one of the user's files atomically, keeping its permissions. Creates the file if it does not exist.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    match fs::metadata(path) {
        Ok(old) => write_and_rename(path, contents, Some(old.permissions())).with_context(|| cannot_write(path)),
        Err(_) => write_user_file(path, contents),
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

/// Writes a file for the user, with default permissions, creating any missing folders.
pub fn write_user_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).with_context(|| cannot_write(path))?;
    }
    fs::write(path, contents).with_context(|| cannot_write(path))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// Opens a line-based file for appending. An incomplete last line, as left by a crash, is removed first.
pub fn open_to_append_lines(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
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

/// Makes a path absolute, and on Unix resolves its symlinks. On Windows it avoids the `\\?\` prefix, which many
/// programs cannot handle. Fails if the path does not exist.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    if cfg!(windows) {
        let absolute = std::path::absolute(path)?;
        absolute.metadata()?;
        Ok(absolute)
    } else {
        path.canonicalize()
    }
}
