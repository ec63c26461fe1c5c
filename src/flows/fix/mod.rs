//! The debug loop: the agent takes turns until daveloop's own tests bear out a claim.

mod plan;
mod prompt;

use anyhow::{Result, bail};

use self::plan::Step;
use super::run::{Briefing, Run};
use super::{Order, Project};
use crate::agent::{self, Access, Conversation, Launch, Thread, signal};
use crate::lab::Tester;
use crate::model::account;
use crate::model::event::{Event, Sink};
use crate::model::evidence::{Evidence, Proof, Role};
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::{CommandLine, Task};
use crate::model::state::State;
use crate::proof::Precedent;

const WITHOUT_SNAPSHOTS: &str = "no diff, no undo, no guard on your tests, and no reproduction can be proved";

pub async fn fix(run: &mut Run<'_>) -> Ending {
    let ending = plan::at_the_end(work(run).await.unwrap_or_else(Ending::from), run.state());
    if let (Ending::Resolved { evidence }, true) = (&ending, run.header.settings.commit) {
        commit(run, evidence).await;
    }
    ending
}

async fn work(run: &mut Run<'_>) -> Result<Ending> {
    let rules = prompt::rules(&run.header)?;
    let briefing = Briefing { rules, remembers: true, ..Briefing::once(run.header.dir.clone(), Access::Edit) };
    run.begin()?;
    if plan::next(run.state()) == Step::Turn {
        run.warm_up(&briefing)?;
    }
    run.guard_tree(WITHOUT_SNAPSHOTS)?;
    loop {
        match plan::next(run.state()) {
            Step::Measure(check) => measure(run, &check).await?,
            Step::Turn => run.turn(run.state().iterations() + 1, &briefing, prompt::next).await?,
            Step::Check(check) => {
                let trial = run.tester().run(Role::Check, &check).await?;
                run.emit(Event::Checked(trial.check_output()));
            }
            Step::Judge => {
                let precedent = Precedent::of(run.state().turns.iter().filter_map(|turn| turn.refusal()));
                let repro = signal::repro(run.state().last_message());
                run.judge(run.state().trees.clone().map(|trees| trees.base), repro, precedent).await?;
            }
            Step::Ask(question) => {
                if !run.ask(&question).await? {
                    return Ok(Ending::NeedsInput { question });
                }
            }
            Step::StartAfresh(reason) => run.start_afresh(reason).await,
            Step::End(ending) => return Ok(ending),
        }
    }
}

async fn measure(run: &mut Run<'_>, check: &CommandLine) -> Result<()> {
    let baseline = run.tester().baseline(check).await?;
    if let Some(message) = Tester::start_problem(check, &baseline.trial) {
        bail!(Halt(Ending::BadInput { message }));
    }
    run.emit(Event::Baseline(baseline));
    Ok(())
}

async fn commit(run: &mut Run<'_>, evidence: &Evidence) {
    let Some(trees) = run.state().trees.clone() else { return };
    let sections = account::sections(run.state().last_message());
    let account = sections.iter().filter(|(heading, _)| ["Root cause", "Fix"].contains(heading));
    let proof = match &evidence.proof {
        Proof::Verified(it) | Proof::Reproduced(it) => format!("Proof: {}, by {}", evidence.proof.level(), it.command),
        Proof::Unverified { reason } => format!("Not verified: {reason}"),
    };
    let body: Vec<_> = account.map(|(heading, text)| format!("{heading}: {text}")).chain([proof]).collect();
    run.commit(
        &trees.base,
        &trees.head,
        &format!("Fix: {}", run.header.title()),
        &textwrap::fill(&body.join("\n\n"), 72),
    )
    .await;
}

/// What `--dry-run` shows: the agent's command line, its rules and its first message.
pub fn preview(project: &Project, order: &Order, bug: String) -> Result<[(String, String); 3]> {
    let state = State::new(order.header("ID", Task::Fix { bug }), chrono::Utc::now());
    let agent = agent::find(order.settings())?;
    let cap = order.settings().cost_cap().or(State { payer: agent.payer(), ..state.clone() }.default_cap());
    let launch = Launch {
        run_id: state.header.id.clone(),
        dir: project.dir.clone(),
        access: Access::Edit,
        thread: Thread::New,
        rules_file: project.home.rules_file("ID"),
        heartbeat_file: project.home.heartbeat_file("ID"),
        allowance: cap.map(|cap| cap.0),
        used: state.usage,
    };
    Ok([
        ("Command line".into(), Conversation::new(agent).command(&launch)?.to_string()),
        ("Rules".into(), prompt::rules(&state.header)?),
        ("First message".into(), prompt::next(&state, false)?),
    ])
}
