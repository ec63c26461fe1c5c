//! Finds the run that `wait`, `stop` and `tell` mean, when several may be going.

use anyhow::{Result, bail};

use crate::model::header::Header;
use crate::model::place::Place;
use crate::process::secrets;
use crate::store::{Home, copies, lock};

/// The run that is `wanted`. Otherwise a live one, if one command has started them all, or else the latest.
pub fn run_or_queue(home: &Home, wanted: Option<&str>) -> Result<Header> {
    let live = if wanted.is_none() { live_runs(home) } else { Vec::new() };
    let Some(first) = live.first() else { return Ok(home.load(&home.find(wanted)?)?.header) };
    if live.iter().any(|run| run.id != first.id && !first.queue.contains(&run.id)) {
        return ask_for_id(&live);
    }
    Ok(live.iter().find(|run| is_at_work(home, run)).unwrap_or(first).clone())
}

/// The run that is `wanted`. Otherwise the only one whose agent could be listening, or else the latest.
pub fn single_run(home: &Home, wanted: Option<&str>) -> Result<Header> {
    let mut at_work = if wanted.is_none() { live_runs(home) } else { Vec::new() };
    at_work.retain(|run| is_at_work(home, run));
    match &at_work[..] {
        [] => run_or_queue(home, wanted),
        [only] => Ok(only.clone()),
        _ => ask_for_id(&at_work),
    }
}

/// For a live run: whether it is past waiting in its queue.
pub fn is_at_work(home: &Home, run: &Header) -> bool {
    match run.place {
        Place::UsersFolder => lock::active_run(home).is_none_or(|active| active == run.id),
        Place::PrivateCopy => copies::runs_with_a_copy(home).contains(&run.id),
    }
}

fn live_runs(home: &Home) -> Vec<Header> {
    let mut live = Vec::new();
    for id in home.ids() {
        if home.is_live(&id)
            && let Ok(run) = home.observe_masked(&id, &secrets())
        {
            live.push(run.header);
        }
    }
    live
}

fn ask_for_id(runs: &[Header]) -> Result<Header> {
    let lines: Vec<_> = runs.iter().map(|run| format!("  {}  {}", run.id, run.title())).collect();
    bail!("several runs are going, so give the id of the one that you mean:\n{}", lines.join("\n"))
}
