//! One benchmark task, and the validation of the row that describes it.

use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The fields of a task that daveloop needs. The hints and the real fix are dropped when the row is read.
#[derive(Serialize, Deserialize)]
pub struct Instance {
    pub instance_id: String,
    pub repo: String,
    pub base_commit: String,
    pub problem_statement: String,
    pub version: String,
    pub test_patch: String,
    pub fail_to_pass: Vec<String>,
    pub pass_to_pass: Vec<String>,
    /// Whether a listed test counts against a patch only if it is reported as failed.
    pub fail_only: bool,
}

impl Instance {
    pub fn from_row(row: &Value) -> Result<Self> {
        Ok(Self {
            instance_id: name(row, "instance_id", "owner__name-123")?,
            repo: name(row, "repo", "owner/name")?,
            base_commit: name(row, "base_commit", "a commit's id")?,
            problem_statement: required_text(row, "problem_statement")?,
            version: match &row["version"] {
                Value::Number(number) => number.to_string(),
                _ => optional_text(row, "version")?,
            },
            test_patch: optional_text(row, "test_patch")?,
            fail_to_pass: test_ids(row, "FAIL_TO_PASS")?,
            pass_to_pass: test_ids(row, "PASS_TO_PASS")?,
            fail_only: row["eval_type"] == "fail_only",
        })
    }

    /// The environment of the commands that set the task up and grade it.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        vec![
            ("SWEBENCH_INSTANCE", self.instance_id.clone()),
            ("SWEBENCH_REPO", self.repo.clone()),
            ("SWEBENCH_VERSION", self.version.clone()),
        ]
    }
}

fn optional_text(row: &Value, field: &str) -> Result<String> {
    match &row[field] {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        _ => bail!("`{field}` should be a string"),
    }
}

fn required_text(row: &Value, field: &str) -> Result<String> {
    let text = optional_text(row, field)?;
    ensure!(!text.trim().is_empty(), "`{field}` is missing");
    Ok(text)
}

/// Reads a name. Names are used in paths and git arguments, so they may contain only safe characters, and must have as
/// many slashes as `example`.
fn name(row: &Value, field: &str, example: &str) -> Result<String> {
    let name = required_text(row, field)?.trim().to_owned();
    let has_the_shape = name.matches('/').count() == example.matches('/').count();
    ensure!(has_the_shape && name.split('/').all(is_plain), "`{field}` should look like {example}");
    Ok(name)
}

fn is_plain(part: &str) -> bool {
    part.starts_with(char::is_alphanumeric) && part.chars().all(|char| char.is_alphanumeric() || "._-".contains(char))
}

/// Reads test ids from a list, or from a string that contains a JSON list.
fn test_ids(row: &Value, field: &str) -> Result<Vec<String>> {
    let ids = match &row[field] {
        Value::Null => Ok(Vec::new()),
        Value::String(encoded) if encoded.is_empty() => Ok(Vec::new()),
        Value::String(encoded) => serde_json::from_str(encoded),
        list => Vec::deserialize(list),
    };
    ids.map_err(|_| anyhow!("`{field}` should be a list of test ids"))
}
