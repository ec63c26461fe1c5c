//! The program under repair: its sources, and the files around it that it needs in order to run.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Edits;
use super::source::Source;
use crate::checkout::CACHES;
use crate::model::secrets::looks_secret;
use crate::model::text;
use crate::snapshots::TreePath;
use crate::store::files;

const MOST_FILES: usize = 5000;
const MOST_BYTES: u64 = 200 << 20;
/// The agent has to give a file back whole.
const LARGEST_SOURCE: usize = 256 << 10;
/// Too big to copy and needed to run, so the copy links to them.
const LINKED: [&str; 3] = ["node_modules", ".venv", "venv"];

#[derive(Clone)]
pub struct Program {
    /// As the user gave it.
    pub name: String,
    /// `None` for standard input.
    pub folder: Option<PathBuf>,
    /// The one file that may be changed. `None` if a whole folder is being repaired.
    pub main: Option<String>,
    sources: BTreeMap<String, Source>,
    /// Everything that is copied, below `folder`.
    entries: Vec<PathBuf>,
    /// Edited files are written as UTF-8 with LF, whatever they were.
    plain: bool,
}

impl Program {
    pub fn from_stdin(bytes: Vec<u8>) -> Result<Self> {
        Self::single("standard input".into(), "program".into(), bytes)
    }

    fn single(name: String, main: String, bytes: Vec<u8>) -> Result<Self> {
        ensure!(
            bytes.len() <= LARGEST_SOURCE,
            "{name} is over 256 KiB, too long to come back in a reply; use `daveloop -- COMMAND`"
        );
        let source = Source::new(bytes).with_context(|| format!("{name} is binary, not source code"))?;
        ensure!(!source.text.trim().is_empty(), "{name} is empty; there is nothing to repair");
        Ok(Self {
            name,
            folder: None,
            main: Some(main.clone()),
            sources: [(main, source)].into(),
            entries: Vec::new(),
            plain: false,
        })
    }

    pub fn open(given: &Path) -> Result<Self> {
        let name = given.display().to_string();
        if given.is_dir() {
            let folder = files::real_path(given)?;
            let too_big = || {
                format!("{name} has over {MOST_FILES} files or 200 MiB, too much to copy; use `daveloop -- COMMAND`")
            };
            let entries = survey(&folder).with_context(too_big)?;
            let read = |entry: &PathBuf| {
                fs::symlink_metadata(folder.join(entry))
                    .ok()
                    .filter(|it| it.is_file() && it.len() <= LARGEST_SOURCE as u64)?;
                Some((entry.to_str()?.replace('\\', "/"), Source::new(fs::read(folder.join(entry)).ok()?)?))
            };
            return Ok(Self {
                name,
                main: None,
                sources: entries.iter().filter_map(read).collect(),
                entries,
                folder: Some(folder),
                plain: false,
            });
        }
        let (bytes, path) = (files::read_bytes(given)?, files::real_path(given)?);
        let (folder, main) = (path.parent().unwrap_or(&path), path.file_name().unwrap_or_default());
        // Its neighbours come along, for its imports and data, unless it lies in a huge folder such as a home.
        let entries = survey(folder).unwrap_or_else(|| vec![main.into()]);
        Ok(Self { folder: Some(folder.into()), entries, ..Self::single(name, main.to_string_lossy().into(), bytes)? })
    }

    /// Empty for a file that does not exist.
    pub fn original(&self, name: &str) -> &str {
        self.sources.get(name).map_or("", |source| &source.text)
    }

    pub fn version<'a>(&'a self, edits: &'a Edits, name: &str) -> &'a str {
        edits.get(name).map_or_else(|| self.original(name), String::as_str)
    }

    /// Whether a reply may write this relative path: a source, or a new file that no link leads away from.
    pub fn may_write(&self, name: &str) -> bool {
        let blocked = |part: &Path| {
            let found = self.folder.as_ref().and_then(|folder| fs::symlink_metadata(folder.join(part)).ok());
            found.is_some_and(|found| part == Path::new(name) || !found.is_dir()) || part.ends_with(".git")
        };
        self.sources.contains_key(name) || !Path::new(name).ancestors().any(blocked)
    }

    /// The files to show and the names of the rest. Those that `clues` mention come first.
    pub fn for_prompt<'a>(&'a self, edits: &'a Edits, clues: &str) -> (Vec<(&'a str, &'a str)>, Vec<&'a str>) {
        let new = edits.keys().filter(|name| !self.sources.contains_key(*name));
        let mut names: Vec<_> = self.sources.keys().chain(new).map(String::as_str).collect();
        // Dot files are settings and secrets rather than code.
        let is_code = |name: &str| super::runner::known(name).is_some();
        let is_secret = |name: &str| {
            !is_code(name) && (name.ends_with(".pem") || looks_secret(&name.replace(['.', '/', '-'], "_")))
        };
        names.retain(|name| {
            self.main.is_some() || !(is_secret(name) || name.split('/').any(|part| part.starts_with('.')))
        });
        names.sort_by_key(|name| {
            (!clues.contains(name.rsplit('/').next().unwrap_or(name)), self.version(edits, name).len())
        });
        let mut used = 0;
        let (shown, others): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| {
            let fits = used == 0 || used + self.version(edits, name).len() <= LARGEST_SOURCE;
            used += if fits { self.version(edits, name).len() } else { 0 };
            fits
        });
        (shown.into_iter().map(|name| (name, self.version(edits, name))).collect(), others)
    }

    /// What goes to stdout: the program, or for a folder each changed file in a named block.
    pub fn code(&self, edits: &Edits) -> String {
        match &self.main {
            Some(main) => self.version(edits, main).into(),
            None => edits
                .iter()
                .map(|(name, code)| text::fenced(code, &format!("{} {name}", super::runner::language(name))) + "\n")
                .collect(),
        }
    }

    /// Its paths start from `root`.
    pub fn diff(&self, from: &Edits, to: &Edits, root: &Path) -> String {
        let below = self.folder.as_ref().and_then(|folder| folder.strip_prefix(root).ok()).unwrap_or(Path::new(""));
        let of_file = |name: &String| {
            let diff = similar::TextDiff::from_lines(self.version(from, name), self.version(to, name));
            let path = TreePath::new(&below.join(name));
            diff.unified_diff().header(&format!("a/{path}"), &format!("b/{path}")).to_string()
        };
        to.keys().map(of_file).collect()
    }

    fn bytes(&self, name: &str, code: &str) -> Vec<u8> {
        self.sources.get(name).filter(|_| !self.plain).map_or_else(|| code.into(), |source| source.encode(code))
    }

    /// `None` if that makes no difference. The way a file was saved can be the bug, which no reply can show.
    pub fn in_plain_form(&self, edits: &Edits) -> Option<Self> {
        let differs = edits.iter().any(|(name, code)| self.bytes(name, code) != code.as_bytes());
        differs.then(|| Self { plain: true, ..self.clone() })
    }

    pub fn copy_to(&self, copy: &Path, edits: &Edits) -> Result<()> {
        for (folder, entry) in
            self.folder.iter().flat_map(|folder| self.entries.iter().map(move |entry| (folder, entry)))
        {
            let (from, to) = (folder.join(entry), copy.join(entry));
            // A neighbour that cannot be read would not be readable to the program either.
            let _ = match fs::symlink_metadata(&from) {
                Ok(found) if found.is_file() => fs::copy(&from, &to).map(drop),
                Ok(found) if found.is_dir() && !LINKED.iter().any(|name| entry.ends_with(name)) => fs::create_dir(&to),
                _ => link(&fs::read_link(&from).unwrap_or(from), &to),
            };
        }
        let unedited = self
            .main
            .iter()
            .filter(|main| !edits.contains_key(*main))
            .map(|main| (main, self.sources[main].bytes.clone()));
        unedited
            .chain(edits.iter().map(|(name, code)| (name, self.bytes(name, code))))
            .try_for_each(|(name, bytes)| files::replace(&copy.join(name), &bytes))
    }

    pub fn changed_on_disk<'a>(&self, edits: &'a Edits) -> Option<&'a String> {
        let folder = self.folder.as_ref()?;
        edits.keys().find(|name| {
            fs::read(folder.join(name)).ok().as_ref() != self.sources.get(*name).map(|source| &source.bytes)
        })
    }

    /// Writes the edits to the real files, after saving the originals in `copies`.
    pub fn write(&self, edits: &Edits, copies: &Path) -> Result<()> {
        for (name, source) in self.sources.iter().filter(|(name, _)| edits.contains_key(*name)) {
            files::write_ordinary(&copies.join(name), &source.bytes)?;
        }
        let folder = self.folder.as_ref().context("standard input cannot be written to")?;
        edits.iter().try_for_each(|(name, code)| files::replace(&folder.join(name), &self.bytes(name, code)))
    }
}

/// Files, links and folders below `folder`, parents first. `None` if there is too much.
fn survey(folder: &Path) -> Option<Vec<PathBuf>> {
    let (mut entries, mut waiting, mut bytes) = (Vec::new(), vec![PathBuf::new()], 0);
    while let Some(below) = waiting.pop() {
        for entry in fs::read_dir(folder.join(&below)).into_iter().flatten().flatten() {
            let (name, found) = (entry.file_name().to_string_lossy().into_owned(), entry.metadata().ok()?);
            let linked = LINKED.contains(&name.as_str());
            let is_build = found.is_dir() && entry.path().join("CACHEDIR.TAG").exists();
            // `.env` stays behind for the same reason as the keys in the environment.
            let unwanted = name == ".git" || name.starts_with(".env") || CACHES.contains(&name.as_str()) || is_build;
            if (unwanted && !linked) || !(found.is_dir() || found.is_file() || found.is_symlink()) {
                continue;
            }
            waiting.extend((found.is_dir() && !linked).then(|| below.join(entry.file_name())));
            entries.push(below.join(entry.file_name()));
            bytes += found.len();
            (entries.len() <= MOST_FILES && bytes <= MOST_BYTES).then_some(())?;
        }
    }
    Some(entries)
}

fn link(target: &Path, at: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, at);
    #[cfg(windows)]
    return std::os::windows::fs::symlink_dir(target, at);
}
