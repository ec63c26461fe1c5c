//! Describes a project from its file names, without an agent.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use ignore::{DirEntry, WalkBuilder};

use crate::checkout::CACHES;
use crate::model::sweep::FOLDER;
use crate::model::text;

/// In a huge project, only this many entries are sampled.
const MAX_ENTRIES: usize = 20_000;
const MAX_NAMES_SHOWN: usize = 30;
const MAX_EXTENSIONS_SHOWN: usize = 6;

/// Notes on the project in `dir`, as a Markdown list.
pub fn detect(dir: &Path) -> String {
    let names = text::list(&top_level_names(dir), MAX_NAMES_SHOWN);
    let extensions = most_common_extensions(dir).join(", ");
    let suite = match crate::lab::detect_suites(dir).commands.into_iter().next() {
        Some(suite) => format!("`{suite}`"),
        None => "none was found".to_owned(),
    };
    format!("- At its top level: {names}\n- Its most common files: {extensions}\n- Its test suite: {suite}")
}

fn top_level_names(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> = entries(dir, Some(1)).map(|entry| name_of(&entry)).collect();
    names.sort();
    names
}

/// The most common file extensions with their counts, such as `.rs (12)`, starting with the most common.
fn most_common_extensions(dir: &Path) -> Vec<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for entry in entries(dir, None).take(MAX_ENTRIES) {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        if !is_folder && let Some((_, extension)) = name_of(&entry).rsplit_once('.') {
            *counts.entry(extension.to_owned()).or_default() += 1;
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts.iter().take(MAX_EXTENSIONS_SHOWN).map(|(extension, count)| format!(".{extension} ({count})")).collect()
}

/// The files and folders below `dir`, including git-ignored ones. Unreadable entries are skipped.
fn entries(dir: &Path, max_depth: Option<usize>) -> impl Iterator<Item = DirEntry> {
    let walk = WalkBuilder::new(dir).standard_filters(false).max_depth(max_depth).filter_entry(is_informative).build();
    walk.flatten().filter(|entry| entry.depth() > 0)
}

/// Whether an entry helps to describe the project. Hidden files, caches, build output and a sweep's prompts do not.
fn is_informative(entry: &DirEntry) -> bool {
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
            files::write_user_file(&project.path().join(path), "").unwrap();
        }
        files::write_user_file(&project.path().join(".ignore"), "*.h\n").unwrap();
        assert_eq!(top_level_names(project.path()), ["LICENSE", "a.c", "lib.d"]);
        assert_eq!(most_common_extensions(project.path()), [".c (2)", ".h (1)"]);
    }
}
