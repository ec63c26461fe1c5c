//! Joins the results of shards, and finds the tasks that none or several of them did.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::results::{FIRST_PREDICTIONS, Keyed, PLANNED, PREDICTIONS, Prediction, SCORES, read_lines};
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
    let mut sources = Vec::new();
    for input in inputs {
        let candidates = [input.clone(), input.join(PREDICTIONS), input.join("swebench_results").join(PREDICTIONS)];
        // A shard that finished nothing has only its plan.
        let found = candidates
            .into_iter()
            .find(|it| it.is_file() || (it.ends_with(PREDICTIONS) && it.with_file_name(PLANNED).exists()));
        sources.push(
            found.with_context(|| {
                format!("{} has no {PREDICTIONS}; give the shards' results folders", input.display())
            })?,
        );
    }
    let (mut seen, mut repeated) = (BTreeSet::new(), BTreeSet::new());
    for source in &sources {
        expected.extend(read_lines::<Keyed>(&source.with_file_name(PLANNED))?.into_iter().map(|it| it.instance_id));
        let rows =
            read_lines::<Prediction>(source).context("an input is not a file of predictions; tasks go after --file");
        let ids = rows?.into_iter().map(|it| it.instance_id);
        repeated.extend(ids.filter(|id| !seen.insert(id.clone())));
    }
    ensure!(!seen.is_empty() || !expected.is_empty(), "there is nothing to merge");
    std::fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    let mut replaced = BTreeSet::new();
    let mut join = |name: &str| {
        let beside = |source: &PathBuf| if name == PREDICTIONS { source.clone() } else { source.with_file_name(name) };
        let by_id = |row: Value| (row["instance_id"].as_str().unwrap_or_default().to_owned(), row);
        let earlier: BTreeMap<_, _> = read_lines(&out.join(name))?.into_iter().map(by_id).collect();
        // What is there already is kept, unless an input has the same task.
        let mut rows = earlier.clone();
        for file in sources.iter().map(beside) {
            rows.extend(read_lines(&file)?.into_iter().map(by_id));
        }
        let changed: Vec<_> = earlier.into_iter().filter(|(id, row)| rows[id] != *row).map(|(id, _)| id).collect();
        if !changed.is_empty() {
            files::write_whole(&out.join(format!("{name}.bak")), std::fs::read(out.join(name))?)?;
            replaced.extend(changed);
        }
        files::write_whole(&out.join(name), rows.values().map(|row| format!("{row}\n")).collect::<String>())?;
        anyhow::Ok(rows.into_keys().collect::<BTreeSet<_>>())
    };
    [PLANNED, SCORES, FIRST_PREDICTIONS].into_iter().try_for_each(|name| join(name).map(drop))?;
    let predicted = join(PREDICTIONS)?;
    Ok(Merged {
        predictions: out.join(PREDICTIONS),
        count: predicted.len(),
        scores: read_lines(&out.join(SCORES))?,
        missing: expected.difference(&predicted).cloned().collect(),
        repeated: repeated.into_iter().collect(),
        replaced: replaced.into_iter().collect(),
    })
}
