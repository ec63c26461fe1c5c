//! Starts the attempts that have work to do, each on a thread of its own, and waits for them all.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use anyhow::{Context, Result, anyhow};

use super::relay::{News, Relay};
use crate::flows::fix;
use crate::model::attempts::AttemptReport;
use crate::model::event::{Event, Sink};
use crate::model::header::Header;
use crate::model::isolation::Origin;
use crate::model::outcome::Ending;
use crate::model::state::State;
use crate::process::Stop;
use crate::run::Run;
use crate::run::agents;
use crate::run::inbox::Switchboard;
use crate::run::runtime;
use crate::run::session::{QueuedRun, Session};
use crate::store::control::POLL;
use crate::store::files;
use crate::store::journal::Journal;

/// How many pieces of news may wait. An agent that floods is then held up, instead of filling the memory.
const BACKLOG: usize = 256;

/// Returns every attempt as it has ended, now or before a `resume`.
pub fn carry_out(run: &mut Run<'_>) -> Result<Vec<State>> {
    run.hear_messages();
    let mut attempts = Vec::new();
    for number in 1..=run.header.settings.attempt_count() {
        let attempt = load_or_create(run, number)?;
        if attempt.starts > 0 {
            // A kill may have kept the last news of it from the run's journal.
            run.emit(Event::Attempt(Box::new(AttemptReport::of(&attempt))));
        }
        attempts.push(attempt);
    }
    let last_call = run.stop.child();
    if attempts.iter().any(|attempt| attempt.ending.as_ref().is_some_and(Ending::is_proved)) {
        last_call.request();
    }
    let queued_runs = tickets_for(&attempts, &last_call, run)?;
    work_on_all(queued_runs, &last_call, run);

    let home = &run.session.project.home;
    attempts.iter().map(|attempt| home.load(&attempt.header.id)).collect()
}

fn load_or_create(run: &Run<'_>, number: u32) -> Result<State> {
    let home = &run.session.project.home;
    let id = run.header.id_of_part(number);
    if !home.has_run(&id) {
        let state = run.state();
        let snapshot = state.trees.as_ref().context("attempts need snapshots")?.base.clone();
        let mut header = Header {
            id: id.clone(),
            attempt: Some(number),
            settings: run.header.settings.for_attempt(number),
            queue: Vec::new(),
            origin: Some(Origin { snapshot, commit: state.start_commit.clone() }),
            ..run.header.clone()
        };
        agents::name_agents_of(&mut header)?;
        files::create_private_dir(&home.run_dir(&id))?;
        Journal::create(&home.run_dir(&id), &header)?;
    }
    home.load(&id)
}

fn tickets_for(attempts: &[State], last_call: &Stop, run: &Run<'_>) -> Result<Vec<QueuedRun>> {
    let state = run.state();
    let unfinished: Vec<_> = attempts.iter().filter(|attempt| has_work_to_do(attempt, state)).collect();
    let budget = run.budget.among_attempts(unfinished.len().try_into()?, state.billed_usd);
    let mut queued_runs = Vec::new();
    for attempt in unfinished {
        let header = &attempt.header;
        let mut news = state.guidance.clone();
        news.retain(|message| !attempt.guidance.contains(message));
        queued_runs.push(QueuedRun {
            budget: budget.clone(),
            last_call: Some(last_call.clone()),
            settings: Some(run.header.settings.for_attempt(header.attempt_number())),
            messages: news,
            ..run.session.claim_below(&run.stop, header)?
        });
    }
    Ok(queued_runs)
}

/// A run that was cut short goes on where it was. If it had come to an end, a `resume` overrules each attempt's.
fn has_work_to_do(attempt: &State, run: &State) -> bool {
    let Some(ending) = &attempt.ending else { return true };
    let was_cut_short = run.attempts().is_some_and(|attempts| attempts.was_cut_short);
    !ending.succeeded() && (ending.is_external() || !was_cut_short)
}

fn work_on_all(queued_runs: Vec<QueuedRun>, last_call: &Stop, run: &mut Run<'_>) {
    let session = run.session;
    let switchboards: Vec<_> = queued_runs.iter().map(|queued| queued.route.switchboard.clone()).collect();
    let known = what_is_known(run.state());
    let (sender, news) = mpsc::sync_channel(BACKLOG);
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for queued in queued_runs {
            let id = queued.id.clone();
            let relay = Relay { news: sender.clone() };
            workers
                .push((id, runtime::spawn(scope, async || work_on(queued, session, &known, last_call, relay).await)));
        }
        drop(sender);
        pass_on(&news, &switchboards, run);
        for (id, worker) in workers {
            let crash = |_| Err(anyhow!("daveloop itself has crashed"));
            if let Err(error) = worker.and_then(|worker| worker.join().unwrap_or_else(crash)) {
                run.warn(format!("Attempt {id} could not be carried out: {error:#}"));
            }
        }
    });
}

/// What the run has measured for all its attempts.
fn what_is_known(run: &State) -> Vec<Event> {
    let baseline = run.flow.baseline().cloned().map(Event::Baseline);
    let bisection = run.flow.bisection().cloned().map(Event::Bisected);
    baseline.into_iter().chain(bisection).collect()
}

async fn work_on(
    mut queued: QueuedRun,
    session: &Session,
    known: &[Event],
    last_call: &Stop,
    mut relay: Relay,
) -> Result<()> {
    let state = session.project.home.load(&queued.id)?;
    let made_ready = session.make_ready(&mut queued, state);
    let mut attempt = Run::open(session, queued, &mut relay)?;
    if attempt.state().starts == 0 {
        for event in known {
            attempt.emit(event.clone());
        }
    }
    let ending = match made_ready {
        Ok(()) => fix::fix(&mut attempt).await,
        Err(error) => Ending::from(error),
    };
    if ending.is_proved() {
        last_call.request();
    }
    attempt.budget.end_attempt();
    attempt.finish(ending).await;
    Ok(())
}

/// Passes the attempts' news up and the user's messages down, until all attempts have ended.
fn pass_on(news: &Receiver<News>, switchboards: &[Switchboard], run: &mut Run<'_>) {
    loop {
        match news.recv_timeout(POLL) {
            Ok(first) => {
                for piece in std::iter::once(first).chain(news.try_iter().take(BACKLOG)) {
                    match piece {
                        News::Event(source, event) => run.recorder.show_of_attempt(source, &event),
                        News::Report(report) => run.emit(Event::Attempt(report)),
                    }
                }
                run.recorder.flush();
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        for message in run.hear_messages() {
            for switchboard in switchboards {
                switchboard.deliver(message.clone());
            }
        }
    }
}
