//! The queue of selected tasks. They are stored in an unnamed temporary file (the spool), so that they do not fill
//! memory and the agent cannot open them by path.

use std::collections::{HashSet, VecDeque};
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom, Write};
use std::mem;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::instance::Instance;
use super::rows::Rows;
use super::shard::Shard;
use crate::model::text;

/// Which tasks to select from a file. The default selects all of them.
#[derive(Default)]
pub struct TaskSelection {
    /// The ids of the tasks to select. If empty, tasks are not filtered by id.
    pub instances: Vec<String>,
    pub start_from: usize,
    pub limit: Option<usize>,
    pub for_grading: bool,
}

pub struct Tasks {
    spool: File,
    waiting: VecDeque<SpooledTask>,
}

/// Where a task is in the spool.
struct SpooledTask {
    id: String,
    offset: u64,
    length: u64,
}

/// The tasks that were read from a file, whether selected or not.
#[derive(Default)]
struct SeenTasks {
    ids: HashSet<String>,
    /// How many tasks pass the `TaskSelection::instances` filter.
    matched: usize,
}

impl Tasks {
    /// Reads one JSON object, an array of them, or JSONL. Every row is checked, selected or not.
    pub fn read(path: &Path, selection: &TaskSelection) -> Result<Self> {
        let spool = tempfile::tempfile().context("cannot create a temporary file")?;
        let mut tasks = Self { spool, waiting: VecDeque::new() };
        let mut rows = Rows::open(path)?;
        let SeenTasks { ids, matched } = tasks
            .add_selected(&mut rows, selection)
            .map_err(|error| anyhow!("{}, line {}: {error:#}", path.display(), rows.line()))?;

        if let Some(missing) = selection.instances.iter().find(|id| !ids.contains(*id)) {
            bail!("task {missing} is not among the {} that were read; check the id and the data set", ids.len());
        }
        ensure!(!ids.is_empty(), "{} is empty; it should contain tasks as JSON or JSONL", path.display());
        ensure!(
            !tasks.waiting.is_empty(),
            "--start-from {} skips every task; the selection has only {}",
            selection.start_from,
            text::count(matched, "task")
        );
        Ok(tasks)
    }

    pub fn count(&self) -> usize {
        self.waiting.len()
    }

    pub fn ids(&self) -> Vec<String> {
        self.waiting.iter().map(|task| task.id.clone()).collect()
    }

    pub fn keep_shard(&mut self, shard: Shard) {
        for (position, task) in mem::take(&mut self.waiting).into_iter().enumerate() {
            if shard.owns(position) {
                self.waiting.push_back(task);
            }
        }
    }

    pub fn skip(&mut self, is_done: impl Fn(&str) -> bool) {
        self.waiting.retain(|task| !is_done(&task.id));
    }

    pub fn take(&mut self) -> Result<Option<Instance>> {
        let Some(task) = self.waiting.pop_front() else { return Ok(None) };
        self.spool.seek(SeekFrom::Start(task.offset))?;
        let json = BufReader::new((&self.spool).take(task.length));
        Ok(Some(serde_json::from_reader(json)?))
    }

    fn add_selected(&mut self, rows: &mut Rows, selection: &TaskSelection) -> Result<SeenTasks> {
        let mut seen = SeenTasks::default();
        while let Some(row) = rows.next_row()? {
            let task = Instance::from_row(&row)?;
            let id = &task.instance_id;
            ensure!(
                seen.ids.insert(id.clone()),
                "`instance_id` {id} appears more than once; remove the duplicate rows"
            );
            if !selection.instances.is_empty() && !selection.instances.contains(id) {
                continue;
            }
            seen.matched += 1;
            let is_full = selection.limit.is_some_and(|limit| self.count() >= limit);
            if seen.matched <= selection.start_from || is_full {
                continue;
            }
            if selection.for_grading {
                ensure!(!task.fail_to_pass.is_empty(), "`FAIL_TO_PASS` is missing, and --grade needs it");
            }
            self.add(task)?;
        }
        Ok(seen)
    }

    fn add(&mut self, task: Instance) -> Result<()> {
        let json = serde_json::to_vec(&task)?;
        let offset = self.spool.stream_position()?;
        self.spool.write_all(&json)?;
        self.waiting.push_back(SpooledTask { id: task.instance_id, offset, length: json.len() as u64 });
        Ok(())
    }
}
