//! Finds the run that `wait`, `stop` and `tell` refer to, when several may be in progress.

use anyhow::{Result, bail};

use crate::model::header::Header;
use crate::model::place::Place;
use crate::store::{RecordsDir, copies, lock};

/// Returns the run with the id `wanted`. Without an id, returns a live run, or the latest run if none is live. Fails if
/// the live runs were started by different commands.
pub fn run_or_queue(records_dir: &RecordsDir, wanted: Option<&str>) -> Result<Header> {
    let live = if wanted.is_none() { live_runs(records_dir) } else { Vec::new() };
    let Some(first) = live.first() else { return Ok(records_dir.load(&records_dir.find(wanted)?)?.header) };
    if live.iter().any(|run| run.id != first.id && !first.queue.contains(&run.id)) {
        return ask_for_id(&live);
    }
    Ok(live.iter().find(|run| is_active(records_dir, run)).unwrap_or(first).clone())
}

/// Returns the run with the id `wanted`. Without an id, returns the only active run, and fails if there are several. If
/// none is active, falls back to [`run_or_queue`].
pub fn single_run(records_dir: &RecordsDir, wanted: Option<&str>) -> Result<Header> {
    let mut active = if wanted.is_none() { live_runs(records_dir) } else { Vec::new() };
    active.retain(|run| is_active(records_dir, run));
    match &active[..] {
        [] => run_or_queue(records_dir, wanted),
        [only] => Ok(only.clone()),
        _ => ask_for_id(&active),
    }
}

/// Whether a live run is being worked on, as opposed to waiting in its queue.
pub fn is_active(records_dir: &RecordsDir, run: &Header) -> bool {
    match run.place {
        Place::UsersFolder => lock::active_run(records_dir).is_none_or(|active| active == run.id),
        Place::PrivateCopy => copies::runs_with_a_copy(records_dir).contains(&run.id),
    }
}

fn live_runs(records_dir: &RecordsDir) -> Vec<Header> {
    let mut live = Vec::new();
    for id in records_dir.ids() {
        if records_dir.is_live(&id)
            && let Ok(run) = records_dir.observe_masked(&id)
        {
            live.push(run.header);
        }
    }
    live
}

fn ask_for_id(runs: &[Header]) -> Result<Header> {
    let lines: Vec<_> = runs.iter().map(|run| format!("  {}  {}", run.id, run.title())).collect();
    bail!("several runs are in progress; give the id of one of them:\n{}", lines.join("\n"))
}
