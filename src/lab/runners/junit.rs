//! Reads JUnit XML as a stream, since a report can hold all the output of its tests.

use std::collections::BTreeMap;
use std::io::BufRead;
use std::mem;
use std::path::Path;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::QName;

use super::script_paths::is_script_path;
use crate::model::results::{LossKind, MAX_TESTS, Results, Status};

/// Adds the report's tests to `results`. Returns whether it was a report.
///
/// Cases in one suite that share an id count as one test, which fails if any of them does. The extra cases are its
/// retries, or an error in its teardown.
pub fn read(xml: &mut dyn BufRead, _dir: &Path, results: &mut Results) -> bool {
    read_with(SharedIds::AreOneTest, xml, results)
}

/// Reads a report in which every case is a separate test, for runners that let tests share a title.
pub fn read_each_case(xml: &mut dyn BufRead, _dir: &Path, results: &mut Results) -> bool {
    read_with(SharedIds::AreSeveralTests, xml, results)
}

#[derive(PartialEq)]
enum SharedIds {
    AreOneTest,
    AreSeveralTests,
}

fn read_with(shared_ids: SharedIds, xml: &mut dyn BufRead, results: &mut Results) -> bool {
    let mut reader = quick_xml::Reader::from_reader(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut report = JunitReport { results, shared_ids, has_suite: false, open_case: None, in_suite: BTreeMap::new() };
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag)) => report.open(&tag),
            Ok(Event::End(tag)) if tag.name() == QName("testcase") => report.close_case(),
            Ok(Event::End(tag)) if tag.name() == QName("testsuite") => report.close_suite(),
            Ok(Event::Eof) => break,
            Ok(_) => {}
            Err(_) => {
                report.results.never_finished |= report.has_suite;
                break;
            }
        }
    }
    report.close_suite();
    report.has_suite
}

struct JunitReport<'a> {
    results: &'a mut Results,
    /// Whether a `<testsuite>` or `<testsuites>` was seen. Without one, the file is not a JUnit report.
    has_suite: bool,
    shared_ids: SharedIds,
    open_case: Option<JunitCase>,
    /// The tests of the open suite so far.
    in_suite: BTreeMap<String, Status>,
}

struct JunitCase {
    id: String,
    status: Status,
    is_a_file: bool,
}

impl JunitReport<'_> {
    fn open(&mut self, tag: &BytesStart) {
        let QName(name) = tag.name();
        match name {
            "testsuite" | "testsuites" => self.has_suite = true,
            "testcase" => self.open_case = Some(case_of(tag)),
            "error" if is_about_collection(tag) => self.file_did_not_load(LossKind::Fails),
            "skipped" if is_about_collection(tag) => self.file_did_not_load(LossKind::Skipped),
            "failure" | "error" => self.fail_case(),
            "skipped" => self.skip_case(tag),
            _ => {}
        }
    }

    fn file_did_not_load(&mut self, fate: LossKind) {
        if let Some(file) = self.open_case.take() {
            self.results.unloaded.insert(file.id, fate);
        }
    }

    fn fail_case(&mut self) {
        if let Some(case) = &mut self.open_case {
            case.status = Status::Failed;
        }
    }

    /// A case that has already failed stays failed.
    fn skip_case(&mut self, tag: &BytesStart) {
        if let Some(case) = &mut self.open_case
            && case.status == Status::Passed
        {
            case.status = if attribute(tag, "type") == "pytest.xfail" { Status::Expected } else { Status::Skipped };
        }
    }

    fn close_case(&mut self) {
        let Some(case) = self.open_case.take() else { return };
        if case.id.is_empty() {
            // pytest leaves a nameless case when it is stopped in the middle of one.
            self.results.never_finished = true;
        } else if case.is_a_file {
            self.results
                .unloaded
                .insert(case.id, if case.status == Status::Failed { LossKind::Fails } else { LossKind::Skipped });
        } else if self.shared_ids == SharedIds::AreSeveralTests || self.in_suite.len() >= MAX_TESTS {
            self.results.record(&case.id, case.status);
        } else if self.in_suite.get(&case.id) != Some(&Status::Failed) {
            self.in_suite.insert(case.id, case.status);
        }
    }

    fn close_suite(&mut self) {
        for (id, status) in mem::take(&mut self.in_suite) {
            self.results.record(&id, status);
        }
    }
}

/// The test that a `<testcase>` stands for. An element inside it can still make it fail.
fn case_of(tag: &BytesStart) -> JunitCase {
    let class = attribute(tag, "classname");
    let name = attribute(tag, "name");
    // vitest reports a file that does not load as a test named after it.
    let is_a_file = class == name && is_script_path(&name);
    let id = if class.is_empty() || is_a_file { name } else { format!("{class}::{name}") };
    // CTest and GoogleTest mark a disabled test with an attribute, and give it no `<skipped>`.
    let status = match attribute(tag, "status").as_str() {
        "disabled" | "notrun" | "skipped" => Status::Skipped,
        _ => Status::Passed,
    };
    JunitCase { id, status, is_a_file }
}

/// Whether the tag reports a collection problem. pytest reports a file that does not load as a test named after it.
fn is_about_collection(tag: &BytesStart) -> bool {
    attribute(tag, "message").starts_with("collection ")
}

/// The value of an attribute. Empty if it is missing or malformed.
fn attribute(tag: &BytesStart, name: &str) -> String {
    let Ok(Some(attribute)) = tag.try_get_attribute(name) else { return String::new() };
    attribute.normalized_value(XmlVersion::Implicit1_0).unwrap_or_default().into_owned()
}
