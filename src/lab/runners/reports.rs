//! Reads report files: JUnit XML from anyone, and jest's JSON.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use globset::{Glob, GlobMatcher};
use quick_xml::events::{BytesStart, Event};
use serde::Deserialize;

use super::console::is_file;
use crate::model::results::{Fate, Results, Status};

/// `None` if none of the files is a whole report.
pub fn read(files: &[PathBuf], dir: &Path) -> Option<Results> {
    let (mut results, mut found) = (Results::default(), false);
    for (path, file) in files.iter().filter_map(|path| Some((path, BufReader::new(File::open(path).ok()?)))) {
        found |= match path.extension().and_then(|ending| ending.to_str()) {
            Some("json") => jest(file, dir, &mut results),
            _ => junit(file, &mut results),
        };
    }
    found.then_some(results)
}

pub fn junit(xml: impl BufRead, results: &mut Results) -> bool {
    let attribute = |tag: &BytesStart, name| {
        let found = tag.try_get_attribute(name).ok().flatten();
        found
            .and_then(|it| Some(it.normalized_value(quick_xml::XmlVersion::Implicit1_0).ok()?.into_owned()))
            .unwrap_or_default()
    };
    let mut reader = quick_xml::Reader::from_reader(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut case, mut is_report) = (Vec::new(), None::<(String, Status)>, false);
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag)) => match (tag.name().0, &mut case) {
                ("testsuite" | "testsuites", _) => is_report = true,
                ("testcase", _) => {
                    let (class, name) = (attribute(&tag, "classname"), attribute(&tag, "name"));
                    // vitest reports a file that does not load as a test named after it.
                    let is_test = class != name || !is_file(&name);
                    let id = if class.is_empty() { name } else { format!("{class}::{name}") };
                    case = is_test.then_some((id, Status::Passed));
                }
                // And so does pytest.
                (kind @ ("error" | "skipped"), _) if attribute(&tag, "message").starts_with("collection ") => {
                    let fate = if kind == "error" { Fate::Fails } else { Fate::Skipped };
                    results.unloaded.extend(case.take().map(|(file, _)| (file, fate)));
                }
                ("failure" | "error", Some((_, status))) => *status = Status::Failed,
                ("skipped", Some((_, status @ Status::Passed))) => {
                    *status =
                        if attribute(&tag, "type") == "pytest.xfail" { Status::Expected } else { Status::Skipped };
                }
                _ => {}
            },
            Ok(Event::End(tag)) if tag.name().0 == "testcase" => {
                // pytest leaves a nameless case when it is stopped in the middle of one.
                match case.take() {
                    Some((id, _)) if id.is_empty() => results.cut_short = true,
                    Some((id, status)) => results.record(&id, status),
                    None => {}
                }
            }
            Ok(Event::Eof) => return is_report,
            Ok(_) => {}
            Err(_) => {
                results.cut_short |= is_report;
                return is_report;
            }
        }
    }
}

pub fn jest(json: impl BufRead, dir: &Path, results: &mut Results) -> bool {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Report {
        test_results: Vec<TestFile>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct TestFile {
        name: PathBuf,
        assertion_results: Vec<Case>,
    }

    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Case {
        full_name: String,
        status: String,
    }

    let Ok(report) = serde_json::from_reader::<_, Report>(json) else { return false };
    for (file, case) in
        report.test_results.iter().flat_map(|file| file.assertion_results.iter().map(move |case| (file, case)))
    {
        let status = match case.status.as_str() {
            "passed" => Status::Passed,
            "failed" => Status::Failed,
            _ => Status::Skipped,
        };
        results.record(
            &format!("{}::{}", file.name.strip_prefix(dir).unwrap_or(&file.name).display(), case.full_name),
            status,
        );
    }
    true
}

/// A file, folder or glob where a runner leaves JUnit files. Those from an earlier run must not be believed.
pub struct JunitFiles {
    base: PathBuf,
    /// What the rest of a path must match, below `base`.
    glob: GlobMatcher,
    stale: BTreeMap<PathBuf, Option<SystemTime>>,
}

impl JunitFiles {
    pub fn watch(dir: &Path, pattern: &str) -> Result<Self> {
        let is_plain = |part: &&std::ffi::OsStr| !part.to_string_lossy().contains(['*', '?', '[', '{']);
        let base: PathBuf = Path::new(pattern).iter().take_while(is_plain).collect();
        let rest: Vec<_> = Path::new(pattern).iter().skip_while(is_plain).map(|part| part.to_string_lossy()).collect();
        let glob = Glob::new(&if rest.is_empty() { "*.xml".into() } else { rest.join("/") });
        let glob = glob.with_context(|| format!("--junit {pattern} is not a valid glob"))?.compile_matcher();
        let mut files = Self { base: dir.join(base), glob, stale: BTreeMap::new() };
        files.stale = files.find();
        Ok(files)
    }

    pub fn written(&self) -> Vec<PathBuf> {
        self.find()
            .into_iter()
            .filter(|(path, time)| self.stale.get(path) != Some(time))
            .map(|(path, _)| path)
            .collect()
    }

    fn find(&self) -> BTreeMap<PathBuf, Option<SystemTime>> {
        let (mut found, mut folders) =
            (Vec::from_iter(self.base.is_file().then(|| self.base.clone())), vec![self.base.clone()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    folders
                        .extend((entry.file_name() != ".git" && entry.file_name() != "node_modules").then_some(path));
                } else if path.strip_prefix(&self.base).is_ok_and(|rest| self.glob.is_match(rest)) {
                    found.push(path);
                }
            }
        }
        found
            .into_iter()
            .map(|path| (path.metadata().and_then(|it| it.modified()).ok(), path))
            .map(|(time, path)| (path, time))
            .collect()
    }
}
