//! Helpers shared by the tests of all runners.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::console::OutputParsers;
use super::reader::read_reports;
use super::{ProjectFiles, runners};
use crate::lab::detect::suites;
use crate::model::results::Results;

pub type FindProgram = fn(&str) -> Option<PathBuf>;

pub const NONE_INSTALLED: FindProgram = |_| None;
pub const ALL_INSTALLED: FindProgram = |name| Some(Path::new("/bin").join(name));
pub const ALL_IN_SEPARATE_FOLDERS: FindProgram = |name| Some(Path::new("/opt").join(name).join(name));
pub const ONLY_PYTHON: FindProgram = |name| (name == "python").then(|| "/bin/python".into());

/// Detects the suites of a project whose files are each `PATH` or `PATH=CONTENTS`. The answer must be the same
/// whether they are on disk or assumed, and there must be none once they are assumed to be absent.
pub fn suites_of(files: &[&str], find_program: FindProgram) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path();
    let mut present = BTreeMap::new();
    for file in files {
        let (path, contents) = file.split_once('=').unwrap_or((file, ""));
        present.insert(dir.join(path), Some(contents.as_bytes().to_vec()));
    }
    let assumed = suites(&ProjectFiles { dir, replaced: &present, find_program });

    for (path, contents) in &present {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents.as_ref().unwrap()).unwrap();
    }
    assert_eq!(suites(&ProjectFiles { dir, replaced: &BTreeMap::new(), find_program }), assumed, "{files:?}");

    let absent = present.into_keys().map(|path| (path, None)).collect();
    assert!(suites(&ProjectFiles { dir, replaced: &absent, find_program }).is_empty(), "{files:?}");
    assumed
}

pub fn recording(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded").join(name)
}

/// Parses a report in `tests/recorded` with the parser of `runner`. The recorded project was in `/project`.
pub fn recorded_report(runner: &str, name: &str) -> Option<Results> {
    let row = runners().find(|row| row.name == runner).unwrap();
    read_reports(&[recording(name)], row.read_report, Path::new("/project"))
}

/// Parses output in `tests/recorded` with every runner's parser.
pub fn recorded_output(name: &str) -> Option<Results> {
    read_output(&fs::read_to_string(recording(name)).unwrap())
}

pub fn read_output(output: &str) -> Option<Results> {
    let mut console = OutputParsers::default();
    console.feed(output.as_bytes());
    console.finish().into_values().reduce(Results::plus)
}
