//! The debug loop: the agent takes turns until daveloop's own tests bear out a claim.

mod plan;
mod prompt;
mod stall;

use anyhow::Result;

use self::plan::Step;
use super::branch::Piece;
use super::order::Order;
use super::preview::PreviewPart;
use super::project::Project;
use super::run::{Briefing, Hearing, Run, Since, reproduction_of};
use super::{claim, commit_message};
use crate::agent::{self, Access, Conversation, Launch, Thread, signal};
use crate::model::event::{Event, Sink};
use crate::model::evidence::Role;
use crate::model::outcome::Ending;
use crate::model::settings::Task;
use crate::model::state::{State, Turn};
use crate::process::Entrance;
use crate::proof::{Bug, Claimant, Precedent};

const WITHOUT_SNAPSHOTS: &str = "no diff, no undo, no guard on your tests, and no reproduction can be proved";

pub async fn fix(run: &mut Run<'_>) -> Ending {
    let ending = work(run).await.unwrap_or_else(Ending::from);
    let ending = plan::at_the_end(ending, run.state());
    if let Ending::Resolved { evidence } = &ending
        && run.header.commits_fixes()
        && let Some(trees) = run.state().trees.clone()
    {
        let message = commit_message::of_fix(evidence, &run.recorder);
        run.commit(&Piece { from: &trees.base, to: &trees.head, message, continues: false }).await;
    }
    ending
}

async fn work(run: &mut Run<'_>) -> Result<Ending> {
    let rules = prompt::rules(&run.header)?;
    let briefing = Briefing { rules, remembers: true, ..Briefing::once(run.dir.clone(), Access::Edit) };
    run.begin()?;
    if plan::next(run.state()) == Step::Turn {
        run.warm_up(&briefing)?;
    }
    run.changes.start(&run.dir, WITHOUT_SNAPSHOTS, &mut run.recorder)?;
    let uncommitted = run.changes.note_uncommitted_work(&mut run.recorder);
    let check = run.header.settings.check.clone();
    if let Step::Measure(check) = plan::next(run.state()) {
        run.measure_check(&check, None).await?;
    }
    run.ensure_tests_see_the_copy(check.as_ref()).await?;
    let prompt = |state: &State, briefed| prompt::next(state, briefed, &uncommitted);
    loop {
        match plan::next(run.state()) {
            Step::Measure(check) => run.measure_check(&check, None).await?,
            Step::Turn => run.turn(run.state().iterations() + 1, &briefing, prompt).await?,
            Step::Check(check) => {
                let trial = run.tester().run(Role::Check, &check).await?;
                run.emit(Event::Checked(trial.check_output()));
            }
            Step::Judge => judge(run).await?,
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

/// The verdict goes into the state, where the plan finds it.
async fn judge(run: &mut Run<'_>) -> Result<()> {
    let state = run.state();
    let hearing = Hearing {
        claimant: Claimant::Agent(Precedent::of(state.turns.iter().filter_map(Turn::refusal))),
        since: Since::Start,
        check: state.settings().check.clone(),
        bugs: vec![Bug {
            report: format!("{}\n{}", state.header.bug(), state.guidance.join("\n")),
            reproduction: reproduction_of(signal::repro(&run.as_written(state.last_message()))),
        }],
        test_change: claim::test_change(state),
    };
    run.judge(hearing).await?;
    Ok(())
}

/// What `--dry-run` shows: the agent's command line, its rules and its first message.
pub fn preview(project: &Project, order: &Order, bug: String) -> Result<Vec<PreviewPart>> {
    let agent = agent::find(order.settings())?;
    let state = State::new(order.header("ID", Task::Fix { bug }), chrono::Utc::now());
    let state = State { payer: agent.payer(), ..state };
    let cap = order.settings().cost_cap().or(state.default_cap());
    let launch = Launch {
        run_id: state.header.id.clone(),
        dir: project.dir.clone(),
        entrance: Entrance::default(),
        access: Access::Edit,
        thread: Thread::New,
        rules_file: project.home.rules_file("ID"),
        heartbeat_file: project.home.heartbeat_file("ID"),
        allowance: cap.map(|cap| cap.0),
        used: state.usage,
    };
    let briefed = false;
    let uncommitted =
        if order.settings().no_git { Vec::new() } else { project.checkout().uncommitted().unwrap_or_default() };
    Ok(vec![
        PreviewPart { title: "Command line".into(), text: Conversation::new(agent).command(&launch)?.to_string() },
        PreviewPart { title: "Rules".into(), text: prompt::rules(&state.header)? },
        PreviewPart { title: "First message".into(), text: prompt::next(&state, briefed, &uncommitted)? },
    ])
}
