//! The debug loop: the agent takes turns until daveloop's own tests confirm a claim.

mod plan;
mod prompt;
pub mod reports;
mod request;
mod stall;
mod suspects;

use anyhow::Result;

pub(super) use self::plan::has_nothing_to_fix;

use self::plan::FixStep;
use self::request::request;
use super::bisect;
use super::preview::PreviewPart;
use super::provoke::in_run::provoke_check;
use super::review;
use crate::agent::{self, Access, Conversation, Launch, Thread};
use crate::lab::TestCommand;
use crate::model::event::{Event, Sink};
use crate::model::header::Task;
use crate::model::ids::RunId;
use crate::model::outcome::Ending;
use crate::model::review::AgentRole;
use crate::model::settings::CommandLine;
use crate::model::state::State;
use crate::model::trial::Role;
use crate::process::PathMapping;
use crate::run::config::RunConfig;
use crate::run::project::Project;
use crate::run::variables;
use crate::run::{Run, Since, TurnSetup};

const WITHOUT_SNAPSHOTS: &str =
    "there is no diff or undo, your tests are not protected, and no reproduction can be proved";

pub async fn fix(run: &mut Run<'_>) -> Ending {
    let ending = work(run).await.unwrap_or_else(Ending::from);
    plan::final_ending(ending, run.state())
}

async fn work(run: &mut Run<'_>) -> Result<Ending> {
    let rules = prompt::rules(&run.header)?;
    let setup = TurnSetup { rules, shares_conversation: true, ..TurnSetup::once(run.dir().into(), Access::Edit) };
    run.begin()?;
    if plan::next(run.state()) == FixStep::Turn {
        run.warm_up(&setup)?;
    }
    let uncommitted = prepare(run).await?;
    let prompt = |state: &State, knows_task| prompt::next(state, knows_task, &uncommitted);
    loop {
        match plan::next(run.state()) {
            FixStep::Measure(check) => measure_check(run, &check).await?,
            FixStep::Provoke(check) => provoke_check(run, &check).await?,
            FixStep::Bisect => bisect::bisect(run).await?,
            FixStep::Turn if suspects::are_due(run.state()) => suspects::find(run).await?,
            FixStep::Turn => run.turn(run.state().iterations() + 1, &setup, prompt).await?,
            FixStep::Check(check) => {
                let trial =
                    run.test(TestCommand::shown(Role::Check, &check).under(run.state().flow.condition())).await?;
                run.emit(Event::Checked(trial.check_output()));
            }
            // Each verdict goes into the state, where the plan finds it.
            FixStep::Judge => _ = run.judge(request(run)).await?,
            FixStep::Review(evidence) => _ = review::review(run, request(run), *evidence).await?,
            FixStep::Ask(question) => {
                // Running the project with logging can take the user days, and its output is too long to type.
                if run.record_logging()? || !run.ask(&question).await? {
                    return Ok(Ending::NeedsInput { question });
                }
            }
            FixStep::RestartConversation(reason) => run.restart_conversation(reason).await,
            FixStep::End(ending) => return Ok(ending),
        }
    }
}

/// Takes the first snapshot, measures and provokes the check, and measures the suites. Returns the paths of the user's
/// uncommitted work.
pub(super) async fn prepare(run: &mut Run<'_>) -> Result<Vec<String>> {
    run.start_snapshots(WITHOUT_SNAPSHOTS)?;
    if run.state().follow_up.is_some() && run.state().trees.is_none() {
        run.note("Without snapshots, this follow-up's edits stay in your folder even if it is not resolved.".into());
    }
    let uncommitted = run.changes().record_uncommitted_work();
    let check = run.header.settings.check.clone();
    if let FixStep::Measure(check) = plan::next(run.state()) {
        measure_check(run, &check).await?;
    }
    if let FixStep::Provoke(check) = plan::next(run.state()) {
        provoke_check(run, &check).await?;
    }
    if !has_nothing_to_fix(run.state()) {
        run.measure_suites_before_turn(Since::Start).await?;
    }
    run.ensure_tests_use_copy(check.as_ref()).await?;
    Ok(uncommitted)
}

/// Measures the check without the run's changes. There are some if `resume` has changed the check or its setup.
async fn measure_check(run: &mut Run<'_>, check: &CommandLine) -> Result<()> {
    let change = run.change_to_swap_out()?;
    run.measure_check(check, change.as_ref()).await
}

/// What `--dry-run` shows: the agent's command line, its rules and its first message.
pub fn preview(project: &Project, config: &RunConfig, task: Task) -> Result<Vec<PreviewPart>> {
    let agent = agent::find(&config.settings().for_each_fixer()[0])?;
    let state = State::new(config.header(&RunId::placeholder(), task), chrono::Utc::now());
    let state = State { payer: agent.payer(), ..state };
    let cap = config.settings().cost_cap().or(state.default_cap());
    let launch = Launch {
        variables: variables::for_agent(&state.header, AgentRole::Fixer),
        dir: project.dir.clone(),
        path_mapping: PathMapping::default(),
        original: None,
        access: Access::Edit,
        thread: Thread::New,
        rules_file: project.records_dir.rules_file(&RunId::placeholder()),
        heartbeat_file: project.records_dir.heartbeat_file(&RunId::placeholder()),
        allowance: cap.map(|cap| cap.0),
        used: state.usage,
    };
    let knows_task = false;
    let uncommitted =
        if config.settings().no_git { Vec::new() } else { project.checkout().uncommitted().unwrap_or_default() };
    Ok(vec![
        PreviewPart { title: "Command line".into(), text: Conversation::new(agent).command(&launch)?.to_string() },
        PreviewPart { title: "Rules".into(), text: prompt::rules(&state.header)? },
        PreviewPart { title: "First message".into(), text: prompt::next(&state, knows_task, &uncommitted)? },
    ])
}
