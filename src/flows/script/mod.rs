//! `script`: runs a program, and while it fails, runs the agent's corrected code instead. All of it on a copy.

mod blocks;
mod program;
mod reply;
mod runner;
mod source;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::json;

pub use program::Program;
pub use runner::Runner;

use super::run::{Briefing, Run, crash_streak};
use super::{Order, Session};
use crate::agent::Access;
use crate::model::event::{Event, Sink};
use crate::model::evidence::{CheckOutput, Contrast, Evidence, Proof, Refusal, Role, Verdict};
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::{ScriptTask, Task};
use crate::model::snapshot::Trees;
use crate::model::state::State;
use crate::model::text;
use crate::proof::silencing::silences;
use crate::snapshots::{TreePath, git_is_installed};
use crate::store::prompts;
use crate::view::View;

/// Files that differ from the original, by name.
type Edits = BTreeMap<String, String>;

/// The version that the next prompt shows.
struct Attempt {
    edits: Edits,
    seen: CheckOutput,
}

pub async fn script(
    session: &mut Session,
    order: &Order,
    program: &Program,
    runner: &Runner,
    write: bool,
    view: &mut dyn View,
) -> Result<State> {
    let task = ScriptTask {
        name: program.name.clone(),
        expect: runner.expect.clone(),
        write,
        protection: runner.protection(),
    };
    let ticket = session.enrol(order, vec![Task::Script(task)])?.remove(0);
    let mut run = Run::open(session, ticket, view)?;
    let ending = repair(&mut run, program, runner, write).await.unwrap_or_else(Ending::from);
    Ok(run.finish(ending).await)
}

async fn repair(run: &mut Run<'_>, program: &Program, runner: &Runner, write: bool) -> Result<Ending> {
    run.begin()?;
    let (first, works) = execute(run, program, runner, &Edits::new()).await?;
    if works {
        run.emit(Event::Repaired { code: program.code(&Edits::new()), diff: String::new() });
        return Ok(Ending::NothingToFix);
    }
    let mut current = Attempt { edits: Edits::new(), seen: first.clone() };
    let root = run.session.project.root.clone();
    for iteration in 1..=run.header.settings.max_iterations.0 {
        // The agent has a copy too, so that even one which ignores its limits cannot reach the original.
        let briefing = Briefing::once(runner.lay_out(program, &current.edits)?, Access::ReadOnly);
        run.turn(iteration, &briefing, |state, _| prompt(state, program, runner, &current)).await?;
        if let Some(ending) = crash_streak(run.state()) {
            return Ok(ending);
        }
        let edits = match reply::edits(run.state().last_message(), program, &current.edits) {
            Ok(edits) => edits,
            Err(reason) => {
                refuse(run, Refusal::BadRepair { reason });
                continue;
            }
        };
        run.emit(Event::Proposed { diff: program.diff(&current.edits, &edits, &root) });
        let (mut seen, mut works) = execute(run, program, runner, &edits).await?;
        let plain = if works { None } else { program.in_plain_form(&edits) };
        if let Some(plain) = &plain {
            run.note("Trying that again as plain UTF-8 with LF line ends.".into());
            (seen, works) = execute(run, plain, runner, &edits).await?;
        }
        run.emit(Event::Checked(seen.clone()));
        let silenced = edits.iter().find_map(|(name, code)| silences(program.original(name), code, &seen.output));
        if let Some(reason) = silenced.filter(|_| seen.score.passed()) {
            refuse(run, Refusal::BadRepair { reason: format!("that only silences the program: {reason}") });
        } else if works {
            let contrast = Contrast {
                command: runner.line.to_string(),
                before: first.score,
                after: seen.score,
                passes: 1,
                tests_fixed: Vec::new(),
            };
            let evidence = Evidence { proof: Proof::Verified(contrast), suite: None };
            run.emit(Event::Judged(Verdict::Accepted(evidence.clone())));
            run.emit(Event::Repaired { code: program.code(&edits), diff: program.diff(&Edits::new(), &edits, &root) });
            if write {
                apply(run, plain.as_ref().unwrap_or(program), &edits)?;
            }
            return Ok(Ending::resolved(evidence));
        } else {
            if seen.score.passed() {
                refuse(run, Refusal::BadRepair { reason: "it exits 0, but its output lacks the expected text".into() });
            }
            current = Attempt { edits, seen };
        }
    }
    Ok(Ending::MaxIterations)
}

async fn execute(run: &mut Run<'_>, program: &Program, runner: &Runner, edits: &Edits) -> Result<(CheckOutput, bool)> {
    let (role, command) = (Role::Program, runner.line.to_string());
    run.emit(Event::Running { role, command: command.clone() });
    let (seen, works) = runner.run(program, edits, &run.session.stop).await?;
    run.emit(Event::Ran {
        role,
        command,
        score: seen.score,
        runs: 1,
        failures: (!works).into(),
        output: seen.output.clone(),
    });
    Ok((seen, works))
}

fn refuse(run: &mut Run<'_>, refusal: Refusal) {
    run.emit(Event::Judged(Verdict::Refused { refusal, output: String::new(), fallback: None }));
}

fn prompt(state: &State, program: &Program, runner: &Runner, current: &Attempt) -> Result<String> {
    let (shown, others) = program.for_prompt(&current.edits, &format!("{} {}", runner.line, current.seen.output));
    let file = |(name, code): (&str, &str)| json!({"name": name, "code": code, "language": runner::language(name)});
    let refusals =
        state.turns.iter().filter_map(|turn| Some(format!("Attempt {}: {}", turn.iteration, turn.refusal()?)));
    let values = json!({
        "iteration": state.iterations() + 1,
        "max_iterations": state.settings().max_iterations.0,
        "files": shown.into_iter().map(file).collect::<Vec<_>>(),
        "others": text::list(&others, 100),
        "folder": program.main.is_none(),
        "command": runner.line.to_string(),
        "score": current.seen.score.to_string(),
        "output": current.seen.output,
        "expect": runner.expect,
        "refusals": refusals.collect::<Vec<_>>(),
        "messages": state.guidance,
        "instructions": state.header.instructions,
    });
    prompts::render(&state.header.prompts, "script.md", values)
}

/// `--write`. Only the repaired files are snapshotted, so this is quick in any folder.
fn apply(run: &mut Run<'_>, program: &Program, edits: &Edits) -> Result<()> {
    let (Some(folder), project) = (&program.folder, run.session.project.clone()) else { return Ok(()) };
    if let Some(name) = program.changed_on_disk(edits) {
        let message = format!(
            "{name} was edited meanwhile, so the fix was not written; it is in {}",
            run.header.patch_path().display()
        );
        bail!(Halt(Ending::Error { message }));
    }
    let below = folder.strip_prefix(&project.root)?;
    let paths: Vec<_> = edits.keys().map(|name| TreePath::new(&below.join(name))).collect();
    let (checkout, copies) = (project.checkout(), project.home.run_dir(&run.header.id).join("original"));
    let snapshot = || git_is_installed().then(|| checkout.partial_snapshot(&paths)).transpose();
    let base = snapshot()?;
    program.write(edits, &copies)?;
    match base.zip(snapshot()?) {
        Some((base, head)) => run.emit(Event::Snapshot {
            files: checkout.snapshots().stat(&base, &head)?,
            trees: Trees { base, mark: None, head },
        }),
        None => run.warn(format!("Without git there is no undo. The original is in {}.", copies.display())),
    }
    Ok(())
}
