//! Joins the results of shards, and finds the tasks that none or several of them did.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::results::{FIRST_PREDICTIONS, PLANNED, PREDICTIONS, Prediction, SCORES, read_ids, read_lines};
use crate::model::bench::TaskScore;
use crate::store::files;

pub struct Merged {
    pub predictions: PathBuf,
    pub count: usize,
    pub scores: Vec<TaskScore>,
    pub missing: Vec<String>,
    pub repeated: Vec<String>,
    /// Tasks for which `out` had another result.
    pub replaced: Vec<String>,
}

/// `inputs` are results folders or predictions files. Of a repeated task, the last input's version is kept.
pub fn merge(inputs: &[PathBuf], out: &Path, mut expected: BTreeSet<String>) -> Result<Merged> {
    let sources = inputs.iter().map(|input| Source::find(input)).collect::<Result<Vec<_>>>()?;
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
        replaced.extend(join_files(name, &sources, out)?.replaced);
    }
    let predicted = join_files(PREDICTIONS, &sources, out)?;
    replaced.extend(predicted.replaced);
    Ok(Merged {
        predictions: out.join(PREDICTIONS),
        count: predicted.ids.len(),
        scores: read_lines(&out.join(SCORES))?,
        missing: expected.difference(&predicted.ids).cloned().collect(),
        repeated: repeated.into_iter().collect(),
        replaced: replaced.into_iter().collect(),
    })
}

/// The results of one shard: a file of predictions under any name, with the other files beside it.
struct Source {
    predictions: PathBuf,
}

impl Source {
    fn find(input: &Path) -> Result<Self> {
        for predictions in [input.to_owned(), input.join(PREDICTIONS), input.join("swebench_results").join(PREDICTIONS)]
        {
            // A shard that finished nothing has only its plan.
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

/// The tasks in a joined file.
struct Joined {
    ids: BTreeSet<String>,
    /// Those for which the file had another row before.
    replaced: Vec<String>,
}

/// What the file `name` in `out` has already is kept, unless a source has the same task. It is then backed up.
fn join_files(name: &str, sources: &[Source], out: &Path) -> Result<Joined> {
    let path = out.join(name);
    let earlier = rows_by_id(&path)?;
    let mut rows = earlier.clone();
    for source in sources {
        rows.extend(rows_by_id(&source.file(name))?);
    }
    let replaced: Vec<_> = earlier.keys().filter(|&id| rows[id] != earlier[id]).cloned().collect();
    if !replaced.is_empty() {
        files::write_whole(&out.join(format!("{name}.bak")), fs::read(&path)?)?;
    }
    let lines: String = rows.values().map(|row| format!("{row}\n")).collect();
    files::write_whole(&path, lines)?;
    Ok(Joined { ids: rows.into_keys().collect(), replaced })
}

fn rows_by_id(path: &Path) -> Result<BTreeMap<String, Value>> {
    let mut rows = BTreeMap::new();
    for row in read_lines::<Value>(path)? {
        let id = row["instance_id"].as_str().unwrap_or_default().to_owned();
        rows.insert(id, row);
    }
    Ok(rows)
}
