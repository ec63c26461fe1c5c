//! Merges the results of shards, and finds the tasks that are missing or repeated.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::results::{FIRST_PREDICTIONS, PLANNED, PREDICTIONS, Prediction, SCORES, read_ids, read_lines};
use crate::model::bench::TaskScore;
use crate::store::files;

pub struct MergeSummary {
    pub predictions: PathBuf,
    pub count: usize,
    pub scores: Vec<TaskScore>,
    pub missing: Vec<String>,
    pub repeated: Vec<String>,
    /// Tasks for which `out` already had a different result.
    pub replaced: Vec<String>,
}

/// Merges `inputs`, which are results folders or predictions files, into `out`. If a task is repeated, the result from
/// the last input is kept.
pub fn merge(inputs: &[PathBuf], out: &Path, mut expected: BTreeSet<String>) -> Result<MergeSummary> {
    let sources = inputs.iter().map(|input| ShardFiles::find(input)).collect::<Result<Vec<_>>>()?;
    let mut seen = BTreeSet::new();
    let mut repeated = BTreeSet::new();
    for source in &sources {
        expected.extend(read_ids(&source.file(PLANNED))?);
        let predictions: Vec<Prediction> = read_lines(&source.predictions)
            .context("an input is not a file of predictions; if it is a file of tasks, pass it with --file")?;
        for Prediction { instance_id, .. } in predictions {
            if !seen.insert(instance_id.clone()) {
                repeated.insert(instance_id);
            }
        }
    }
    ensure!(!seen.is_empty() || !expected.is_empty(), "there is nothing to merge");

    fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    let mut replaced = BTreeSet::new();
    for name in [PLANNED, SCORES, FIRST_PREDICTIONS] {
        replaced.extend(merge_file(name, &sources, out)?.replaced);
    }
    let predicted = merge_file(PREDICTIONS, &sources, out)?;
    replaced.extend(predicted.replaced);
    Ok(MergeSummary {
        predictions: out.join(PREDICTIONS),
        count: predicted.ids.len(),
        scores: read_lines(&out.join(SCORES))?,
        missing: expected.difference(&predicted.ids).cloned().collect(),
        repeated: repeated.into_iter().collect(),
        replaced: replaced.into_iter().collect(),
    })
}

/// The results of one shard: a file of predictions under any name, with the other files beside it.
struct ShardFiles {
    predictions: PathBuf,
}

impl ShardFiles {
    fn find(input: &Path) -> Result<Self> {
        for predictions in [input.to_owned(), input.join(PREDICTIONS), input.join("swebench_results").join(PREDICTIONS)]
        {
            // A shard that finished no task has a plan but no predictions file.
            let has_a_plan = predictions.ends_with(PREDICTIONS) && predictions.with_file_name(PLANNED).exists();
            if predictions.is_file() || has_a_plan {
                return Ok(Self { predictions });
            }
        }
        bail!("{} has no {PREDICTIONS}; pass the results folder of each shard", input.display())
    }

    fn file(&self, name: &str) -> PathBuf {
        if name == PREDICTIONS { self.predictions.clone() } else { self.predictions.with_file_name(name) }
    }
}

/// The tasks in a merged file.
struct MergedFile {
    ids: BTreeSet<String>,
    /// The tasks for which the file previously had a different row.
    replaced: Vec<String>,
}

/// Merges each source's file `name` into the file of that name in `out`. Existing rows are kept unless a source has the
/// same task. If that changes a row, the old file is first saved as `NAME.bak`.
fn merge_file(name: &str, sources: &[ShardFiles], out: &Path) -> Result<MergedFile> {
    let path = out.join(name);
    let earlier = rows_by_id(&path)?;
    let mut rows = earlier.clone();
    for source in sources {
        rows.extend(rows_by_id(&source.file(name))?);
    }
    let replaced: Vec<_> = earlier.keys().filter(|&id| rows[id] != earlier[id]).cloned().collect();
    if !replaced.is_empty() {
        files::write_atomically(&out.join(format!("{name}.bak")), fs::read(&path)?)?;
    }
    let lines: String = rows.values().map(|row| format!("{row}\n")).collect();
    files::write_atomically(&path, lines)?;
    Ok(MergedFile { ids: rows.into_keys().collect(), replaced })
}

fn rows_by_id(path: &Path) -> Result<BTreeMap<String, Value>> {
    let mut rows = BTreeMap::new();
    for row in read_lines::<Value>(path)? {
        let id = row["instance_id"].as_str().unwrap_or_default().to_owned();
        rows.insert(id, row);
    }
    Ok(rows)
}
