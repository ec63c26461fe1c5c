//! The results folder. Shards on a shared disk may all write to the same one.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::bench::TaskScore;
use crate::store::files;

pub const PREDICTIONS: &str = "predictions.jsonl";
pub const FIRST_PREDICTIONS: &str = "predictions_first_iteration.jsonl";
pub const SCORES: &str = "scores.jsonl";
/// The id of every task that was selected, on any shard.
pub const PLANNED: &str = "planned.jsonl";

#[derive(Serialize, Deserialize)]
pub struct Prediction {
    pub instance_id: String,
    model_name_or_path: String,
    model_patch: String,
}

pub struct Patches {
    pub model: String,
    pub first: String,
    pub last: String,
}

#[derive(Serialize, Deserialize)]
pub struct Keyed {
    pub instance_id: String,
}

pub struct Results {
    pub dir: PathBuf,
    pub id: String,
}

impl Results {
    pub fn open(dir: &Path, planned: &[String]) -> Result<Self> {
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let (dir, now) = (files::real_path(dir)?, chrono::Local::now().format("%Y%m%d_%H%M%S"));
        let mut results = Self { dir, id: now.to_string() };
        for suffix in 2.. {
            match File::create_new(results.report_path()) {
                Ok(_) => break,
                Err(error) if error.kind() == ErrorKind::AlreadyExists => results.id = format!("{now}_{suffix}"),
                Err(error) => bail!("cannot write in {}: {error}", results.dir.display()),
            }
        }
        results.write_report(&[])?;
        let known: Vec<Keyed> = read_lines(&results.dir.join(PLANNED))?;
        let new = planned.iter().filter(|id| !known.iter().any(|it| it.instance_id == **id));
        results.append(PLANNED, &new.map(|id| Keyed { instance_id: id.clone() }).collect::<Vec<_>>())?;
        Ok(results)
    }

    pub fn report_path(&self) -> PathBuf {
        self.dir.join(format!("results_{}.json", self.id))
    }

    pub fn predictions_path(&self) -> PathBuf {
        self.dir.join(PREDICTIONS)
    }

    pub fn log_dir(&self, instance: &str) -> PathBuf {
        self.dir.join("logs").join(instance)
    }

    /// The tasks that have a prediction, with their scores where those are known.
    pub fn done(&self) -> Result<HashMap<String, Option<TaskScore>>> {
        let scores = read_lines::<TaskScore>(&self.dir.join(SCORES))?;
        let mut scores: HashMap<_, _> = scores.into_iter().map(|score| (score.instance_id.clone(), score)).collect();
        let predicted = read_lines::<Keyed>(&self.predictions_path())?.into_iter().map(|it| it.instance_id);
        Ok(predicted.map(|id| scores.remove_entry(&id).map_or((id, None), |(id, score)| (id, Some(score)))).collect())
    }

    /// The prediction comes last, because it is what marks a task as done.
    pub fn record(&self, score: &TaskScore, patches: Option<Patches>) -> Result<()> {
        self.append(SCORES, &[score])?;
        let Some(Patches { model, first, last }) = patches else { return Ok(()) };
        let row = |model_patch| Prediction {
            instance_id: score.instance_id.clone(),
            model_name_or_path: model.clone(),
            model_patch,
        };
        self.append(FIRST_PREDICTIONS, &[row(first)])?;
        self.append(PREDICTIONS, &[row(last)])
    }

    /// What was recorded for a task that is done.
    pub fn patches(&self, instance: &str) -> Result<Patches> {
        let find = |name: &str| {
            let row =
                read_lines::<Prediction>(&self.dir.join(name))?.into_iter().rfind(|row| row.instance_id == instance);
            row.with_context(|| format!("{name} has no patch for this task"))
        };
        let (first, last) = (find(FIRST_PREDICTIONS)?, find(PREDICTIONS)?);
        Ok(Patches { model: last.model_name_or_path, first: first.model_patch, last: last.model_patch })
    }

    pub fn save_log(&self, instance: &str, name: &str, output: &str) -> Result<()> {
        files::create_private_dir(&self.log_dir(instance))?;
        files::write_whole(&self.log_dir(instance).join(name), crate::flows::secrets().mask(output).as_bytes())
    }

    pub fn write_report(&self, scores: &[TaskScore]) -> Result<()> {
        files::write_whole(&self.report_path(), serde_json::to_string_pretty(scores)? + "\n")
    }

    fn append(&self, name: &str, rows: &[impl Serialize]) -> Result<()> {
        let path = self.dir.join(name);
        let append = || {
            let lock = File::create(self.dir.join(".lock"))?;
            // Some network file systems have no locks, and one write of whole lines is then the best there is.
            let _ = lock.lock();
            let lines: String = rows.iter().map(|row| crate::model::text::json_line(row) + "\n").collect();
            files::open_for_lines(&path, &mut File::options())?.write_all(lines.as_bytes())
        };
        append().with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Empty if there is no such file. A last line that a crash cut short is left out.
pub fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        file => BufReader::new(file.with_context(|| format!("cannot read {}", path.display()))?),
    };
    let (mut rows, mut line, mut number) = (Vec::new(), Vec::new(), 0);
    while file.read_until(b'\n', &mut line)? > 0 {
        number += 1;
        match serde_json::from_slice(&line) {
            Ok(row) => rows.push(row),
            Err(_) if line.trim_ascii().is_empty() || !line.ends_with(b"\n") => {}
            Err(error) => bail!("{}, line {number}: {error}; mend or remove that line", path.display()),
        }
        line.clear();
    }
    Ok(rows)
}
