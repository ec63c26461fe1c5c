//! Starts the attempts that have work to do, each on a thread of its own, and waits for them all.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use anyhow::{Context, Result, anyhow};

use super::earlier_choice;
use super::relay::{AttemptUpdate, Relay};
use crate::flows::fix;
use crate::model::attempts::AttemptReport;
use crate::model::event::{Event, Sink};
use crate::model::header::Header;
use crate::model::isolation::Origin;
use crate::model::outcome::Ending;
use crate::model::state::{State, SuiteBaseline};
use crate::process::Stop;
use crate::run::agents::AgentFacts;
use crate::run::inbox::MessageRouter;
use crate::run::runtime;
use crate::run::session::{Audience, QueuedRun, Session};
use crate::run::{EndedRun, Run};
use crate::store::control::POLL_INTERVAL;
use crate::store::files;
use crate::store::journal::Journal;

/// How many updates may be queued. An agent that produces more is blocked, so that it cannot fill the memory.
const BACKLOG: usize = 256;

/// Runs the unfinished attempts. Returns the final state of every attempt, including those that ended before a
/// `resume`.
pub fn run_attempts(run: &mut Run<'_>) -> Result<Vec<State>> {
    run.receive_messages();
    let mut attempts = Vec::new();
    for number in 1..=run.header.settings.attempt_count() {
        let attempt = load_or_create(run, number)?;
        if attempt.starts > 0 {
            // If daveloop was killed, the attempt's last report may be missing from the parent run's journal.
            run.emit(Event::Attempt(Box::new(AttemptReport::of(&attempt))));
        }
        attempts.push(attempt);
    }
    let cutoff = run.stop.child();
    let stays_proved = |attempt: &State| {
        attempt.ending.as_ref().is_some_and(Ending::is_proved) && !has_work_to_do(attempt, run.state())
    };
    if run.state().follow_up.is_none() && attempts.iter().any(stays_proved) {
        cutoff.request();
    }
    let queued_runs = queue_unfinished(&attempts, &cutoff, run)?;
    work_on_all(queued_runs, &cutoff, run);

    let records_dir = &run.session.project.records_dir;
    attempts.iter().map(|attempt| records_dir.load(&attempt.header.id)).collect()
}

fn load_or_create(run: &Run<'_>, number: u32) -> Result<State> {
    let records_dir = &run.session.project.records_dir;
    let id = run.header.id.part(number);
    if !records_dir.has_run(&id) {
        let state = run.state();
        let snapshot = state.trees.as_ref().context("attempts need snapshots")?.base.clone();
        let settings = run.header.settings.for_attempt(number);
        let agents = AgentFacts::for_settings(&settings)?;
        let header = Header {
            id: id.clone(),
            attempt: Some(number),
            settings,
            agent: agents.name,
            reports_cost: agents.reports_cost,
            queue: Vec::new(),
            origin: Some(Origin { snapshot, commit: state.start_commit.clone() }),
            ..run.header.clone()
        };
        files::create_private_dir(&records_dir.run_dir(&id))?;
        Journal::create(&records_dir.run_dir(&id), &header)?;
    }
    records_dir.load(&id)
}

fn queue_unfinished(attempts: &[State], cutoff: &Stop, run: &Run<'_>) -> Result<Vec<QueuedRun>> {
    let state = run.state();
    let unfinished: Vec<_> = attempts.iter().filter(|attempt| has_work_to_do(attempt, state)).collect();
    let budget = run.budget.among_attempts(unfinished.len().try_into()?, state.billed_usd);
    let mut queued_runs = Vec::new();
    for attempt in unfinished {
        let header = &attempt.header;
        queued_runs.push(QueuedRun {
            budget: budget.clone(),
            turn_cutoff: Some(cutoff.clone()),
            settings: Some(run.header.settings.for_attempt(header.attempt_number())),
            messages: unheard_messages(attempt, state),
            ..run.session.claim_for(Audience::ParentRun, &run.stop, header)?
        });
    }
    Ok(queued_runs)
}

/// The parent run's messages that an attempt has not been given. A new message may well repeat an earlier one.
fn unheard_messages(attempt: &State, run: &State) -> Vec<String> {
    let (earlier, new) = run.user_messages.split_at(run.messages_before_start);
    earlier.iter().filter(|message| !attempt.user_messages.contains(message)).chain(new).cloned().collect()
}

/// Whether an attempt should run.
///
/// A follow-up goes to the winner alone. New rules concern every attempt, and so does a message for a fix that has not
/// been accepted. Apart from that, if the parent run was interrupted, only the interrupted attempts continue. If it had
/// reached its end, `resume` continues every attempt that did not succeed.
fn has_work_to_do(attempt: &State, run: &State) -> bool {
    let number = attempt.header.attempt_number();
    let has_new_instructions = !unheard_messages(attempt, run).is_empty()
        || !attempt.settings().judges_like(&run.settings().for_attempt(number));
    if let Some(choice) = earlier_choice(run) {
        return choice.number == number && (has_new_instructions || !attempt.has_succeeded());
    }
    if has_new_instructions {
        return true;
    }
    let Some(ending) = &attempt.ending else { return true };
    let ended_externally = run.attempts().is_some_and(|attempts| attempts.ended_externally);
    !ending.succeeded() && (ending.is_external() || !ended_externally)
}

fn work_on_all(queued_runs: Vec<QueuedRun>, cutoff: &Stop, run: &mut Run<'_>) {
    let session = run.session;
    let routers: Vec<_> = queued_runs.iter().map(|queued| queued.route.router.clone()).collect();
    let parent = run.state().clone();
    let (sender, updates) = mpsc::sync_channel(BACKLOG);
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for queued in queued_runs {
            let id = queued.id.clone();
            let relay = Relay { updates: sender.clone() };
            workers.push((id, runtime::spawn(scope, async || work_on(queued, session, &parent, cutoff, relay).await)));
        }
        drop(sender);
        forward_updates(&updates, &routers, run);
        for (id, worker) in workers {
            let crash = |_| Err(anyhow!("daveloop crashed"));
            if let Err(error) = worker.and_then(|worker| worker.join().unwrap_or_else(crash)) {
                run.warn(format!("Attempt {id} could not be run: {error:#}"));
            }
        }
    });
}

/// Gives an attempt the parent run's measurements, so that the attempt does not repeat them.
fn share_measurements(parent: &State, attempt: &mut Run<'_>) {
    if attempt.state().starts == 0 {
        if let Some(baseline) = parent.flow.plain_baseline() {
            attempt.emit(Event::Baseline(baseline.clone()));
        }
        if let Some(provocation) = parent.flow.provocation() {
            attempt.emit(Event::Provoked(Box::new(provocation.clone())));
        }
        if let Some(bisection) = parent.flow.bisection() {
            attempt.emit(Event::Bisected(bisection.clone()));
        }
        for (command, SuiteBaseline { tree, trial, .. }) in &parent.suite_baselines {
            let (tree, command) = (tree.clone(), Some(command.clone()));
            attempt.emit(Event::SuiteBaseline { tree, command, trial: trial.clone(), after_the_fix: false });
        }
    }
    for (command, ignores_copy) in &parent.ignores_copy {
        attempt.emit(Event::CopyTested { command: command.clone(), ignores_copy: *ignores_copy });
    }
}

async fn work_on(
    mut queued: QueuedRun,
    session: &Session,
    parent: &State,
    cutoff: &Stop,
    mut relay: Relay,
) -> Result<()> {
    if let Err(error) = session.make_lab(&mut queued) {
        queued.budget.end_attempt();
        EndedRun::without_start(session, queued, Ending::from(error), &mut relay)?.close().await;
        return Ok(());
    }
    let mut attempt = Run::open(session, queued, &mut relay)?;
    share_measurements(parent, &mut attempt);
    let ending = fix::fix(&mut attempt).await;
    if ending.is_proved() {
        cutoff.request();
    }
    attempt.budget.end_attempt();
    attempt.finish(ending).await;
    Ok(())
}

/// Forwards the attempts' updates to the parent run and the user's messages to the attempts, until all have ended.
fn forward_updates(updates: &Receiver<AttemptUpdate>, routers: &[MessageRouter], run: &mut Run<'_>) {
    loop {
        match updates.recv_timeout(POLL_INTERVAL) {
            Ok(first) => {
                for update in std::iter::once(first).chain(updates.try_iter().take(BACKLOG)) {
                    match update {
                        AttemptUpdate::Event(source, event) => run.recorder.show_attempt_event(source, &event),
                        AttemptUpdate::Report(report) => run.emit(Event::Attempt(report)),
                    }
                }
                run.recorder.flush();
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        for message in run.receive_messages() {
            for router in routers {
                router.deliver(message.clone());
            }
        }
    }
}
