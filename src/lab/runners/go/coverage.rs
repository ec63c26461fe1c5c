//! Gets Go's coverage test by test, through the script `each_test.sh`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::lab::runners::picking::titles_without_subtests;
use crate::lab::runners::setup::RunnerSetup;
use crate::model::observation::{FunctionPlace, Observation};
use crate::store::files;

const FOLDER: &str = "coverage";

pub fn request(setup: &mut RunnerSetup) -> Result<()> {
    setup.report_folder(FOLDER)?;
    let script = setup.write_helper("each_test.sh", include_str!("each_test.sh"))?;
    #[cfg(unix)]
    fs::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    setup.add_options("GOFLAGS", &format!("-cover -coverpkg=./... -exec={}", script.display()));
    Ok(())
}

/// Reads the profiles that the script has left. Of the tests that failed, only the `watched` ones count.
pub fn read(setup: &RunnerSetup, watched: &[String]) -> Vec<Observation> {
    let folder = setup.folder().join(FOLDER);
    let watched: BTreeSet<_> = titles_without_subtests(watched).collect();
    let mut observations = Vec::new();
    // For each file and line, the numbers of the passing and of the failing tests that ran it.
    let mut counts: BTreeMap<String, BTreeMap<u32, [u32; 2]>> = BTreeMap::new();
    for entry in files::entries_in(&folder) {
        let name = entry.file_name().to_string_lossy().into_owned();
        let [status, _process, test] = name.splitn(3, '-').collect::<Vec<_>>()[..] else { continue };
        let failed = status == "failed";
        let profile = fs::read_to_string(entry.path()).unwrap_or_default();
        if profile.is_empty() || (failed && !watched.contains(test)) {
            continue;
        }
        observations.push(Observation::Test { id: test.into(), failed });
        for (file, line) in BTreeSet::from_iter(profile.lines().filter_map(start_of_block)) {
            counts.entry(file.into()).or_default().entry(line).or_default()[usize::from(failed)] += 1;
        }
    }

    let modules = fs::read_to_string(folder.join("modules")).unwrap_or_default();
    for (import_path, lines) in counts {
        let Some(file) = file_of(&import_path, &modules) else { continue };
        let source = fs::read_to_string(setup.on_disk(&file)).unwrap_or_default();
        let functions = functions_in(&source);
        for (line, [passed, failed]) in lines {
            if let Some((first_line, name)) = functions.range(..=line).next_back() {
                let function = FunctionPlace { file: file.clone(), line: *first_line, name: name.clone() };
                observations.push(Observation::Line { function, line, passed, failed });
            }
        }
    }
    observations
}

/// Reads `example.com/shop/cart.go:12.34,15.2 3 1`.
fn start_of_block(line: &str) -> Option<(&str, u32)> {
    let (file, place) = line.rsplit_once(':')?;
    Some((file, place.split('.').next()?.parse().ok()?))
}

/// Finds a file by its import path. Each line of `modules` has a module's path, and then its folder.
fn file_of(import_path: &str, modules: &str) -> Option<PathBuf> {
    let candidates = modules.lines().filter_map(|module| {
        let (path, folder) = module.split_once(' ')?;
        Some((folder, import_path.strip_prefix(path)?.strip_prefix('/')?))
    });
    // One module can be inside another.
    let (folder, below) = candidates.min_by_key(|(_, below)| below.len())?;
    Some(Path::new(folder).join(below))
}

/// The names of a file's functions, by their first lines. A method's name starts with its type, as in `Cart.Total`.
fn functions_in(source: &str) -> BTreeMap<u32, String> {
    let name_at_start = |text: &str| text.split(['(', '[', ' ']).next().unwrap_or_default().to_owned();
    let mut functions = BTreeMap::new();
    for (number, line) in (1..).zip(source.lines()) {
        let Some(rest) = line.strip_prefix("func ") else { continue };
        let name = match rest.strip_prefix('(').and_then(|method| method.split_once(") ")) {
            Some((receiver, method)) => {
                let type_name = receiver.split('[').next().and_then(|plain| plain.rsplit([' ', '*']).next());
                format!("{}.{}", type_name.unwrap_or_default(), name_at_start(method))
            }
            None => name_at_start(rest),
        };
        functions.insert(number, name);
    }
    functions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_and_methods_are_named() {
        let source = "package a\nfunc Add(a int) {}\nfunc (c *Cart) Total() {}\nfunc (m Map[K, V]) Get() {}\nfunc Max[T any]() {}";
        assert_eq!(Vec::from_iter(functions_in(source).into_values()), ["Add", "Cart.Total", "Map.Get", "Max"]);
    }

    #[test]
    fn a_file_is_found_in_the_innermost_module() {
        let modules = "example.com/a /my project\nexample.com/a/b /other\nexample.com/ab /wrong";
        assert_eq!(file_of("example.com/a/b/c.go", modules), Some("/other/c.go".into()));
        assert_eq!(file_of("example.com/a/x/c.go", modules), Some("/my project/x/c.go".into()));
    }
}
