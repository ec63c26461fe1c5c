//! Reads the report of `jest --json`.

use std::fmt;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use serde::de::Visitor;
use serde::{Deserialize, Deserializer};

use crate::model::results::{LossKind, Results, Status};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestTestFile>,
    #[serde(default)]
    num_total_test_suites: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTestFile {
    name: PathBuf,
    #[serde(default)]
    status: String,
    assertion_results: Vec<JestCase>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestCase {
    #[serde(deserialize_with = "lossy_string")]
    full_name: String,
    status: String,
}

/// Adds the report's tests to `results`, with their files named from `dir`. Returns whether it was a report.
pub fn read(json: &mut dyn BufRead, dir: &Path, results: &mut Results) -> bool {
    let Ok(report) = serde_json::from_reader::<_, JestReport>(json) else { return false };
    for file in &report.test_results {
        let path = file.name.strip_prefix(dir).unwrap_or(&file.name);
        if file.status == "failed" && file.assertion_results.iter().all(|case| case.status != "failed") {
            results.unloaded.insert(path.display().to_string(), LossKind::Fails);
        }
        for case in &file.assertion_results {
            let status = match case.status.as_str() {
                "passed" => Status::Passed,
                "failed" => Status::Failed,
                _ => Status::Skipped,
            };
            results.record(&format!("{}::{}", path.display(), case.full_name), status);
        }
    }
    results.left_tests_out = report.test_results.len() < report.num_total_test_suites;
    true
}

/// Deserializes a string lossily. A JavaScript string can hold half of a surrogate pair, which serde_json accepts only
/// as bytes.
fn lossy_string<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
    struct LossyStringVisitor;

    impl Visitor<'_> for LossyStringVisitor {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }

    json.deserialize_bytes(LossyStringVisitor)
}
