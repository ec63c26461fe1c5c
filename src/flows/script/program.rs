//! The program under repair: its sources, and the files around it that it needs in order to run.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::edits::EditedFiles;
use super::folder::{self, MAX_FILES};
use super::languages;
use super::silencing::SourceFile;
use super::source::SourceText;
use crate::model::secrets::looks_secret;
use crate::model::text;
use crate::snapshots::TreePath;
use crate::store::files;

/// The size limit for a source file, because the agent must return the whole file in its reply.
const MAX_SOURCE_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct ScriptProgram {
    /// The path as the user wrote it, or "standard input".
    pub name: String,
    /// The folder that contains the program. `None` if it came from standard input.
    pub folder: Option<PathBuf>,
    /// The one file that may be changed. `None` if a whole folder is being repaired.
    pub main: Option<String>,
    /// The files that can be shown and repaired, keyed by their paths relative to `folder`.
    sources: BTreeMap<String, SourceText>,
    /// The paths to copy, relative to `folder`.
    entries: Vec<PathBuf>,
    /// Whether edited files are saved as UTF-8 with LF, regardless of their original format.
    saves_as_plain_utf8: bool,
}

/// The source files, split into those that fit in a prompt and those that do not.
pub struct PromptFiles<'a> {
    pub shown: Vec<ShownFile<'a>>,
    /// The names of the files that did not fit.
    pub others: Vec<&'a str>,
}

/// A file that a prompt shows in full. The fields are variables of the template `script.md`.
#[derive(Serialize)]
pub struct ShownFile<'a> {
    name: &'a str,
    code: &'a str,
    language: &'a str,
}

impl ScriptProgram {
    pub fn from_stdin(bytes: Vec<u8>) -> Result<Self> {
        Self::single("standard input".into(), "program".into(), bytes)
    }

    fn single(name: String, main: String, bytes: Vec<u8>) -> Result<Self> {
        ensure!(
            bytes.len() <= MAX_SOURCE_BYTES,
            "{name} is over 256 KiB, which is too long for the agent to return in a reply; use `daveloop -- COMMAND` \
             instead"
        );
        let source = SourceText::new(bytes).with_context(|| format!("{name} is binary, not source code"))?;
        ensure!(!source.text.trim().is_empty(), "{name} is empty; there is nothing to repair");
        Ok(Self {
            name,
            folder: None,
            main: Some(main.clone()),
            sources: [(main, source)].into(),
            entries: Vec::new(),
            saves_as_plain_utf8: false,
        })
    }

    /// Reads the program at `given`, which is a file or a folder.
    pub fn open(given: &Path) -> Result<Self> {
        if given.is_dir() { Self::open_folder(given) } else { Self::open_file(given) }
    }

    fn open_folder(given: &Path) -> Result<Self> {
        let name = given.display().to_string();
        let folder = files::real_path(given)?;
        let entries = folder::entries_to_copy(&folder).with_context(|| {
            format!(
                "{name} is too large to copy (over {MAX_FILES} files or 200 MiB); use `daveloop -- COMMAND` instead"
            )
        })?;
        let mut sources = BTreeMap::new();
        for entry in &entries {
            if let Some(name) = entry.to_str()
                && let Some(source) = read_source(&folder.join(entry))
            {
                sources.insert(name.replace('\\', "/"), source);
            }
        }
        Ok(Self { name, folder: Some(folder), main: None, sources, entries, saves_as_plain_utf8: false })
    }

    fn open_file(given: &Path) -> Result<Self> {
        let bytes = files::read_bytes(given)?;
        let path = files::real_path(given)?;
        let folder = path.parent().unwrap_or(&path);
        let main = path.file_name().unwrap_or_default();
        let single_file = Self::single(given.display().to_string(), main.to_string_lossy().into(), bytes)?;
        // Copy the rest of the folder too, for imports and data, unless it is huge, such as a home folder.
        let entries = folder::entries_to_copy(folder).unwrap_or_else(|| vec![main.into()]);
        Ok(Self { folder: Some(folder.into()), entries, ..single_file })
    }

    /// The original text of the source file `name`, or an empty string if there is no such file.
    pub fn original(&self, name: &str) -> &str {
        self.sources.get(name).map_or("", |source| &source.text)
    }

    /// Whether `name` is a source that is not empty.
    pub fn has_text_in(&self, name: &str) -> bool {
        !self.original(name).is_empty()
    }

    /// The file's text with `edits` applied.
    pub fn version<'a>(&'a self, edits: &'a EditedFiles, name: &str) -> &'a str {
        match edits.get(name) {
            Some(code) => code,
            None => self.original(name),
        }
    }

    /// Whether a reply may write to this relative path. It must be an existing source, or a new file that is outside
    /// `.git` and has no link or file among its parents.
    pub fn may_write(&self, name: &str) -> bool {
        if self.sources.contains_key(name) {
            return true;
        }
        let path = Path::new(name);
        if path.ancestors().any(|part| part.ends_with(".git")) {
            return false;
        }
        let Some(folder) = &self.folder else { return true };
        let exists = fs::symlink_metadata(folder.join(path)).is_ok();
        let is_file_or_link =
            |parent: &Path| fs::symlink_metadata(folder.join(parent)).is_ok_and(|found| !found.is_dir());
        !exists && !path.ancestors().skip(1).any(is_file_or_link)
    }

    /// Every source file, with `edits` applied.
    pub fn files<'a>(&'a self, edits: &'a EditedFiles) -> Vec<SourceFile<'a>> {
        let new_files = edits.keys().filter(|name| !self.sources.contains_key(*name));
        self.sources.keys().chain(new_files).map(|name| SourceFile { name, code: self.version(edits, name) }).collect()
    }

    /// Chooses the files to show in a prompt. Files mentioned in `command_and_output` come first, then smaller files.
    pub fn for_prompt<'a>(&'a self, edits: &'a EditedFiles, command_and_output: &str) -> PromptFiles<'a> {
        let mut names: Vec<_> = self.files(edits).iter().map(|file| file.name).collect();
        if self.main.is_none() {
            names.retain(|name| !may_hold_secrets(name));
        }
        names.sort_by_key(|name| {
            let is_mentioned = command_and_output.contains(name.rsplit('/').next().unwrap_or(name));
            (Reverse(is_mentioned), self.version(edits, name).len())
        });

        let mut shown = Vec::new();
        let mut others = Vec::new();
        let mut used = 0;
        for name in names {
            let code = self.version(edits, name);
            if used == 0 || used + code.len() <= MAX_SOURCE_BYTES {
                used += code.len();
                shown.push(ShownFile { name, code, language: languages::block_language(name) });
            } else {
                others.push(name);
            }
        }
        PromptFiles { shown, others }
    }

    /// The code to print on stdout: the program itself or, for a folder, each changed file in a labelled code block.
    pub fn code(&self, edits: &EditedFiles) -> String {
        if let Some(main) = &self.main {
            return self.version(edits, main).into();
        }
        let mut blocks = String::new();
        for (name, code) in edits {
            let info = format!("{} {name}", languages::block_language(name));
            blocks.push_str(&text::fenced(code, &info));
            blocks.push('\n');
        }
        blocks
    }

    /// A patch from one version to another, with paths relative to `root`.
    pub fn diff(&self, from: &EditedFiles, to: &EditedFiles, root: &Path) -> String {
        let below = self.folder.as_ref().and_then(|folder| folder.strip_prefix(root).ok()).unwrap_or(Path::new(""));
        let mut patch = String::new();
        for (name, code) in to {
            let diff = similar::TextDiff::from_lines(self.version(from, name), code.as_str());
            let path = TreePath::new(&below.join(name));
            patch.push_str(&diff.unified_diff().header(&format!("a/{path}"), &format!("b/{path}")).to_string());
        }
        patch
    }

    /// Encodes `code` for saving in the file `name`.
    pub fn bytes_to_save(&self, name: &str, code: &str) -> Vec<u8> {
        match self.sources.get(name) {
            Some(source) if !self.saves_as_plain_utf8 => source.encode(code),
            _ => code.into(),
        }
    }

    /// Returns a copy of this program that saves edits as UTF-8 with LF, or `None` if the saved bytes would be
    /// identical. A file's encoding or line endings can be the bug, and a reply cannot change them.
    pub fn in_plain_form(&self, edits: &EditedFiles) -> Option<Self> {
        let differs = edits.iter().any(|(name, code)| self.bytes_to_save(name, code) != code.as_bytes());
        differs.then(|| Self { saves_as_plain_utf8: true, ..self.clone() })
    }

    /// Copies the program into the empty folder `copy`, with `edits` applied.
    pub fn copy_to(&self, copy: &Path, edits: &EditedFiles) -> Result<()> {
        if let Some(folder) = &self.folder {
            for entry in &self.entries {
                // Ignore errors: the program could not read an unreadable file either.
                let _ = folder::copy_entry(&folder.join(entry), &copy.join(entry));
            }
        }
        // Write the main file from memory, because it may have come from standard input.
        if let Some(main) = &self.main
            && !edits.contains_key(main)
        {
            files::replace(&copy.join(main), &self.sources[main].bytes)?;
        }
        self.save_in(copy, edits)
    }

    /// Returns the first edited file that was changed, created or removed on disk since the program was read.
    pub fn changed_on_disk<'a>(&self, edits: &'a EditedFiles) -> Option<&'a String> {
        let folder = self.folder.as_ref()?;
        edits.keys().find(|name| {
            let when_read = self.sources.get(*name).map(|source| &source.bytes);
            let on_disk = fs::read(folder.join(name)).ok();
            on_disk.as_ref() != when_read
        })
    }

    /// Writes the edits to the real files, after saving the originals in `copies`.
    pub fn write(&self, edits: &EditedFiles, copies: &Path) -> Result<()> {
        for name in edits.keys() {
            if let Some(source) = self.sources.get(name) {
                files::write_user_file(&copies.join(name), &source.bytes)?;
            }
        }
        let folder =
            self.folder.as_ref().context("cannot write the fix because the program came from standard input")?;
        self.save_in(folder, edits)
    }

    fn save_in(&self, folder: &Path, edits: &EditedFiles) -> Result<()> {
        for (name, code) in edits {
            files::replace(&folder.join(name), &self.bytes_to_save(name, code))?;
        }
        Ok(())
    }
}

/// Reads a source file. Returns `None` unless it is a readable text file that is small enough to repair.
fn read_source(path: &Path) -> Option<SourceText> {
    let metadata = fs::symlink_metadata(path).ok()?;
    if !metadata.is_file() || metadata.len() > MAX_SOURCE_BYTES as u64 {
        return None;
    }
    SourceText::new(fs::read(path).ok()?)
}

fn may_hold_secrets(name: &str) -> bool {
    // Dot files are settings and secrets rather than code.
    let is_hidden = name.split('/').any(|part| part.starts_with('.'));
    let is_named_like_secret = name.ends_with(".pem") || looks_secret(&name.replace(['.', '/', '-'], "_"));
    is_hidden || (is_named_like_secret && !languages::is_code(name))
}
