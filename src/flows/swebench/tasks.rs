//! Reads and checks benchmark tasks. They wait in a file without a name, so neither memory nor the agent holds them.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Shard;
use crate::model::text;

/// Only what daveloop needs. The hints and the true patch are dropped as the row is read.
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
}

pub struct Selection {
    /// Empty for all.
    pub instances: Vec<String>,
    pub start_from: usize,
    pub limit: Option<usize>,
    pub for_grading: bool,
}

pub struct Tasks {
    spool: File,
    /// Id, offset and length.
    waiting: VecDeque<(String, u64, u64)>,
}

impl Tasks {
    /// Reads one JSON object, an array of them, or JSONL.
    pub fn read(path: &Path, selection: &Selection) -> Result<Self> {
        let mut tasks =
            Self { spool: tempfile::tempfile().context("cannot create a temporary file")?, waiting: VecDeque::new() };
        let (mut seen, mut matched) = (HashSet::new(), 0);
        let mut on_row = |row: &[u8]| {
            let row = serde_json::from_str(&text::decode(row).unwrap_or_default())
                .map_err(|error| anyhow!("the row is not valid JSON: {error} of the row"))?;
            let task = Instance::from_row(&row)?;
            ensure!(seen.insert(task.instance_id.clone()), "`instance_id` {} is repeated; keep one", task.instance_id);
            if selection.instances.is_empty() || selection.instances.contains(&task.instance_id) {
                matched += 1;
                if matched > selection.start_from && selection.limit.is_none_or(|limit| tasks.waiting.len() < limit) {
                    ensure!(
                        !selection.for_grading || !task.fail_to_pass.is_empty(),
                        "`FAIL_TO_PASS` is missing, and --grade needs it"
                    );
                    let (bytes, offset) = (serde_json::to_vec(&task)?, tasks.spool.stream_position()?);
                    tasks.spool.write_all(&bytes)?;
                    tasks.waiting.push_back((task.instance_id, offset, bytes.len() as u64));
                }
            }
            Ok(())
        };
        for_each_row(open(path)?, &mut on_row)
            .map_err(|(line, error)| anyhow!("{}, line {line}: {error:#}", path.display()))?;
        if let Some(missing) = selection.instances.iter().find(|id| !seen.contains(*id)) {
            bail!("no task {missing} among the {} that were read; check the id and the data set", seen.len());
        }
        ensure!(!seen.is_empty(), "{} is empty; it should hold tasks as JSON or JSONL", path.display());
        ensure!(
            !tasks.waiting.is_empty(),
            "--start-from {} is past the last of {}",
            selection.start_from,
            text::count(matched, "task")
        );
        Ok(tasks)
    }

    pub fn ids(&self) -> Vec<String> {
        self.waiting.iter().map(|(id, ..)| id.clone()).collect()
    }

    pub fn keep_shard(&mut self, shard: Shard) {
        let mut positions = 0..;
        self.waiting.retain(|_| positions.next().is_some_and(|at| shard.owns(at)));
    }

    pub fn skip(&mut self, done: impl Fn(&str) -> bool) {
        self.waiting.retain(|(id, ..)| !done(id));
    }

    pub fn take(&mut self) -> Result<Option<Instance>> {
        let Some((_, offset, length)) = self.waiting.pop_front() else { return Ok(None) };
        self.spool.seek(SeekFrom::Start(offset))?;
        Ok(Some(serde_json::from_reader(BufReader::new((&self.spool).take(length)))?))
    }
}

fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    let mut file = BufReader::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?);
    let start = file.fill_buf().with_context(|| format!("cannot read {}", path.display()))?;
    if start.starts_with("\u{feff}".as_bytes()) {
        file.consume(3);
    } else if start.iter().take(4).any(|byte| *byte == 0) {
        // UTF-16, as PowerShell writes it.
        return Ok(Box::new(Cursor::new(crate::store::files::decode(
            &std::fs::read(path)?,
            &path.display().to_string(),
        )?)));
    }
    Ok(Box::new(file))
}

/// Cuts out each top-level object without parsing the whole file. An error comes with the line where its row begins.
fn for_each_row(
    source: impl BufRead,
    on_row: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<(), (usize, anyhow::Error)> {
    let (mut row, mut line, mut first_line) = (Vec::new(), 1, 1);
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    for byte in source.bytes() {
        let byte = byte.map_err(|error| (line, error.into()))?;
        match byte {
            b'{' if depth == 0 => (depth, first_line) = (1, line),
            _ if depth == 0 && (byte.is_ascii_whitespace() || b"[,]\x1a".contains(&byte)) => {}
            _ if depth == 0 => return Err((line, anyhow!("a task should be a JSON object, starting with {{"))),
            b'\n' if in_string => {
                return Err((first_line, anyhow!("the row is not valid JSON: a string is not closed")));
            }
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' if !in_string => depth += 1,
            b'}' if !in_string => depth -= 1,
            _ => {}
        }
        line += usize::from(byte == b'\n');
        if depth > 0 || !row.is_empty() {
            row.push(byte);
        }
        if depth == 0 && !row.is_empty() {
            on_row(&row).map_err(|error| (first_line, error))?;
            row.clear();
        }
    }
    if depth > 0 { Err((first_line, anyhow!("the row is not valid JSON: it is not closed"))) } else { Ok(()) }
}

impl Instance {
    /// For the commands that set it up and grade it.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let all = [
            ("SWEBENCH_INSTANCE", &self.instance_id),
            ("SWEBENCH_REPO", &self.repo),
            ("SWEBENCH_VERSION", &self.version),
        ];
        all.map(|(name, value)| (name, value.clone())).into()
    }

    fn from_row(row: &Value) -> Result<Self> {
        let optional = |field: &str| match &row[field] {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text.clone()),
            Value::Number(number) if field == "version" => Ok(number.to_string()),
            _ => bail!("`{field}` should be a string"),
        };
        let required = |field: &str| {
            optional(field).and_then(|it| if it.trim().is_empty() { bail!("`{field}` is missing") } else { Ok(it) })
        };
        // These become paths and git arguments.
        let name = |field: &str, parts: usize, example: &str| {
            let value = required(field)?.trim().to_owned();
            let plain = |part: &str| {
                part.starts_with(char::is_alphanumeric)
                    && part.chars().all(|it| it.is_alphanumeric() || "._-".contains(it))
            };
            ensure!(
                value.split('/').count() == parts && value.split('/').all(plain),
                "`{field}` should look like {example}"
            );
            Ok(value)
        };
        let list = |field: &str| {
            let tests = match &row[field] {
                Value::Null => Ok(Vec::new()),
                Value::String(encoded) if encoded.is_empty() => Ok(Vec::new()),
                Value::String(encoded) => serde_json::from_str(encoded),
                other => serde_json::from_value(other.clone()),
            };
            tests.map_err(|_| anyhow!("`{field}` should be a list of test ids"))
        };
        Ok(Self {
            instance_id: name("instance_id", 1, "owner__name-123")?,
            repo: name("repo", 2, "owner/name")?,
            base_commit: name("base_commit", 1, "a commit's id")?,
            problem_statement: required("problem_statement")?,
            version: optional("version")?,
            test_patch: optional("test_patch")?,
            fail_to_pass: list("FAIL_TO_PASS")?,
            pass_to_pass: list("PASS_TO_PASS")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn rows_are_cut_out_of_every_layout(texts in prop::collection::vec("[{}\\[\\]\"\\\\,\né]*", 0..5), layout in 0..3) {
            let rows: Vec<_> = texts.iter().map(|text| serde_json::json!({"a": text, "b": {"c": [text]}})).collect();
            let file = match layout {
                0 => rows.iter().map(|row| format!("{row}\r\n\n")).collect(),
                1 => serde_json::to_string(&rows).unwrap(),
                _ => serde_json::to_string_pretty(&rows).unwrap(),
            };
            let mut read: Vec<Value> = Vec::new();
            for_each_row(file.as_bytes(), &mut |row| serde_json::from_slice(row).map(|row| read.push(row)).map_err(Into::into)).unwrap();
            prop_assert_eq!(read, rows);
        }
    }
}
