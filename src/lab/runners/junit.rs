//! Reads JUnit XML as a stream, since a report can hold all the output of its tests.

use std::io::BufRead;
use std::path::Path;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::QName;

use super::javascript::is_script_path;
use crate::model::results::{Fate, Results, Status};

/// Adds the report's tests to `results`. Returns whether it was a report.
pub fn read(xml: &mut dyn BufRead, _dir: &Path, results: &mut Results) -> bool {
    let mut reader = quick_xml::Reader::from_reader(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut report = Report { results, has_suite: false, open_case: None };
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag)) => report.open(&tag),
            Ok(Event::End(tag)) if tag.name() == QName("testcase") => report.close_case(),
            Ok(Event::Eof) => return report.has_suite,
            Ok(_) => {}
            Err(_) => {
                report.results.cut_short |= report.has_suite;
                return report.has_suite;
            }
        }
    }
}

struct Report<'a> {
    results: &'a mut Results,
    /// A `<testsuite>` or `<testsuites>` was seen. Without one, the file is some other XML.
    has_suite: bool,
    open_case: Option<Case>,
}

struct Case {
    id: String,
    status: Status,
}

impl Report<'_> {
    fn open(&mut self, tag: &BytesStart) {
        let QName(name) = tag.name();
        match name {
            "testsuite" | "testsuites" => self.has_suite = true,
            "testcase" => self.open_case = case_of(tag),
            "error" if is_about_collection(tag) => self.file_did_not_load(Fate::Fails),
            "skipped" if is_about_collection(tag) => self.file_did_not_load(Fate::Skipped),
            "failure" | "error" => self.fail_case(),
            "skipped" => self.skip_case(tag),
            _ => {}
        }
    }

    fn file_did_not_load(&mut self, fate: Fate) {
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
            self.results.cut_short = true;
        } else {
            self.results.record(&case.id, case.status);
        }
    }
}

/// The test that a `<testcase>` stands for. It has passed unless an element inside says otherwise.
fn case_of(tag: &BytesStart) -> Option<Case> {
    let class = attribute(tag, "classname");
    let name = attribute(tag, "name");
    // vitest reports a file that does not load as a test named after it.
    if class == name && is_script_path(&name) {
        return None;
    }
    let id = if class.is_empty() { name } else { format!("{class}::{name}") };
    Some(Case { id, status: Status::Passed })
}

/// pytest reports a file that does not load as a test named after it, with such a message.
fn is_about_collection(tag: &BytesStart) -> bool {
    attribute(tag, "message").starts_with("collection ")
}

/// Empty if the attribute is missing or malformed.
fn attribute(tag: &BytesStart, name: &str) -> String {
    let Ok(Some(attribute)) = tag.try_get_attribute(name) else { return String::new() };
    attribute.normalized_value(XmlVersion::Implicit1_0).unwrap_or_default().into_owned()
}
