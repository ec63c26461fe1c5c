//! The results folder. Shards on a shared disk may all write to the same one.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::bench::TaskScore;
use crate::model::text;
use crate::store::files;

pub const PREDICTIONS: &str = "predictions.jsonl";
pub const FIRST_PREDICTIONS: &str = "predictions_first_iteration.jsonl";
pub const SCORES: &str = "scores.jsonl";
/// The id of every task that was selected, on any shard.
pub const PLANNED: &str = "planned.jsonl";

/// A row in the format that the official harness reads.
#[derive(Serialize, Deserialize)]
pub struct Prediction {
    pub instance_id: String,
    model_name_or_path: String,
    model_patch: String,
}

pub struct Patches {
    pub model: String,
    /// The patch after the first iteration.
    pub first: String,
    pub last: String,
}

/// A row of `planned.jsonl`. Every other file's rows have this field too, so it can read their ids.
#[derive(Serialize, Deserialize)]
struct IdRow {
    instance_id: String,
}

/// The tasks that earlier benchmarks finished.
#[derive(Default)]
pub struct FinishedTasks {
    /// The tasks that have a prediction.
    pub predicted: HashSet<String>,
    /// The scores of those tasks, where known.
    pub scores: HashMap<String, TaskScore>,
}

pub struct ResultsFolder {
    dir: PathBuf,
    /// The id that distinguishes this benchmark's report from others in the folder.
    pub id: String,
}

impl ResultsFolder {
    pub fn open(dir: &Path, planned: &[String]) -> Result<Self> {
        fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let results = Self::reserve_report(files::real_path(dir)?)?;
        results.write_report(&[])?;
        let known = read_ids(&results.dir.join(PLANNED))?;
        let new = planned.iter().filter(|id| !known.contains(id));
        let rows: Vec<_> = new.map(|id| IdRow { instance_id: id.clone() }).collect();
        results.append(PLANNED, &rows)?;
        Ok(results)
    }

    /// Creates the report file. Its id is the current time, plus a number if another shard started in the same second.
    fn reserve_report(dir: PathBuf) -> Result<Self> {
        let now = chrono::Local::now().format("%Y%m%d_%H%M%S").to_string();
        let mut results = Self { dir, id: now.clone() };
        let mut number = 1;
        while let Err(error) = File::create_new(results.report_path()) {
            if error.kind() != ErrorKind::AlreadyExists {
                bail!("cannot write in {}: {error}", results.dir.display());
            }
            number += 1;
            results.id = format!("{now}_{number}");
        }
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

    pub fn done(&self) -> Result<FinishedTasks> {
        let mut scores = HashMap::new();
        for score in read_lines::<TaskScore>(&self.dir.join(SCORES))? {
            scores.insert(score.instance_id.clone(), score);
        }
        let mut done = FinishedTasks::default();
        for id in read_ids(&self.predictions_path())? {
            match scores.remove(&id) {
                Some(score) => done.scores.insert(id.clone(), score),
                // If a task has two predictions, its score could belong to either, so drop the score.
                None => done.scores.remove(&id),
            };
            done.predicted.insert(id);
        }
        Ok(done)
    }

    /// Saves a task's score and patches. The prediction is written last, because it marks the task as done.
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

    /// Reads the saved patches of a finished task.
    pub fn patches(&self, instance: &str) -> Result<Patches> {
        let first = self.latest_prediction(FIRST_PREDICTIONS, instance)?;
        let last = self.latest_prediction(PREDICTIONS, instance)?;
        Ok(Patches { model: last.model_name_or_path, first: first.model_patch, last: last.model_patch })
    }

    pub fn save_log(&self, instance: &str, name: &str, output: &str) -> Result<()> {
        files::create_private_dir(&self.log_dir(instance))?;
        files::write_atomically(&self.log_dir(instance).join(name), crate::process::secrets().mask(output).as_bytes())
    }

    pub fn write_report(&self, scores: &[TaskScore]) -> Result<()> {
        files::write_atomically(&self.report_path(), serde_json::to_string_pretty(scores)? + "\n")
    }

    fn latest_prediction(&self, name: &str, instance: &str) -> Result<Prediction> {
        let rows: Vec<Prediction> = read_lines(&self.dir.join(name))?;
        let latest = rows.into_iter().rfind(|row| row.instance_id == instance);
        latest.with_context(|| format!("{name} has no patch for this task"))
    }

    fn append(&self, name: &str, rows: &[impl Serialize]) -> Result<()> {
        let path = self.dir.join(name);
        let lines: String = rows.iter().map(|row| text::json_line(row) + "\n").collect();
        self.append_under_lock(&path, &lines).with_context(|| format!("cannot write {}", path.display()))
    }

    fn append_under_lock(&self, path: &Path, lines: &str) -> io::Result<()> {
        let lock = File::create(self.dir.join(".lock"))?;
        // Some network file systems do not support locks. There, writing whole lines in one call is the best option.
        let _ = lock.lock();
        files::open_to_append_lines(path, &mut File::options())?.write_all(lines.as_bytes())
    }
}

/// Reads the task id of each row in a file.
pub fn read_ids(path: &Path) -> Result<Vec<String>> {
    let rows: Vec<IdRow> = read_lines(path)?;
    Ok(rows.into_iter().map(|row| row.instance_id).collect())
}

/// Reads the rows of a JSONL file. A missing file has no rows. A last line that a crash truncated is skipped.
pub fn read_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let mut file = match File::open(path) {
        Ok(file) => BufReader::new(file),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) => return Err(error).with_context(|| format!("cannot read {}", path.display())),
    };
    let mut rows = Vec::new();
    let mut line = Vec::new();
    let mut number = 0;
    while file.read_until(b'\n', &mut line)? > 0 {
        number += 1;
        let is_blank = line.trim_ascii().is_empty();
        let is_truncated = !line.ends_with(b"\n");
        match serde_json::from_slice(&line) {
            Ok(row) => rows.push(row),
            Err(_) if is_blank || is_truncated => {}
            Err(error) => bail!("{}, line {number}: {error}; fix or remove that line", path.display()),
        }
        line.clear();
    }
    Ok(rows)
}
