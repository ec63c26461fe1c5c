//! What can be said of a project without an agent, from the names of its files.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use crate::checkout::CACHES;
use crate::model::sweep::FOLDER;
use crate::model::text;

/// A sample of this size tells enough about a huge project.
const MOST_ENTRIES: usize = 20_000;
const MOST_NAMES_SHOWN: usize = 30;
const MOST_ENDINGS_SHOWN: usize = 6;

/// Notes on the project in `dir`, as a Markdown list.
pub fn detect(dir: &Path) -> String {
    let names = text::list(&top_level_names(dir), MOST_NAMES_SHOWN);
    let endings = most_common_endings(dir).join(", ");
    let suite = match crate::lab::detect_suites(dir).into_iter().next() {
        Some(suite) => format!("`{suite}`"),
        None => "none was found".to_owned(),
    };
    format!("- At its top level: {names}\n- Its most common files: {endings}\n- Its test suite: {suite}")
}

fn top_level_names(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> = entries(dir, Some(1)).map(|entry| name_of(&entry)).collect();
    names.sort();
    names
}

/// Such as `.rs (12)`, the most common first.
fn most_common_endings(dir: &Path) -> Vec<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for entry in entries(dir, None).take(MOST_ENTRIES) {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        if !is_folder && let Some((_, ending)) = name_of(&entry).rsplit_once('.') {
            *counts.entry(ending.to_owned()).or_default() += 1;
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts.iter().take(MOST_ENDINGS_SHOWN).map(|(ending, count)| format!(".{ending} ({count})")).collect()
}

/// The files and folders below `dir`, whether git ignores them or not. What cannot be read is passed over.
fn entries(dir: &Path, max_depth: Option<usize>) -> impl Iterator<Item = DirEntry> {
    let walk = WalkBuilder::new(dir).standard_filters(false).max_depth(max_depth).filter_entry(is_telling).build();
    walk.flatten().filter(|entry| entry.depth() > 0)
}

/// Hidden files, caches, build output and a sweep's own prompts tell nothing about the project.
fn is_telling(entry: &DirEntry) -> bool {
    let name = name_of(entry);
    !(name.starts_with('.') || CACHES.contains(&name.as_str()) || name == FOLDER || name == "target")
}

fn name_of(entry: &DirEntry) -> String {
    entry.file_name().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::files;

    #[test]
    fn hidden_files_and_build_output_are_left_out_but_ignored_files_count() {
        let project = tempfile::Builder::new().prefix(".hidden").tempdir().unwrap();
        for path in ["a.c", "lib.d/b.c", "lib.d/b.h", "LICENSE", ".env.c", "target/c.o", "lib.d/node_modules/d.js"] {
            files::write_ordinary(&project.path().join(path), "").unwrap();
        }
        files::write_ordinary(&project.path().join(".ignore"), "*.h\n").unwrap();
        assert_eq!(top_level_names(project.path()), ["LICENSE", "a.c", "lib.d"]);
        assert_eq!(most_common_endings(project.path()), [".c (2)", ".h (1)"]);
    }
}
