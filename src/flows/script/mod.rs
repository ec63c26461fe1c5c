//! `script`: runs a program and, while it fails, asks the agent for corrected code and runs that. Every run uses a copy
//! of the program.

mod block_name;
mod blocks;
mod command_line;
mod edits;
mod folder;
mod languages;
mod program;
mod reply;
mod runner;
mod silencing;
mod similarity;
mod source;

use anyhow::{Result, bail};
use serde_json::json;

pub use program::ScriptProgram;
pub use runner::ScriptRunner;

use self::edits::EditedFiles;
use self::runner::Execution;
use self::silencing::{FailingCode, added_handler, silences};
use crate::agent::Access;
use crate::checkout::Overlap;
use crate::model::event::{Event, Sink};
use crate::model::evidence::{BeforeAndAfter, Evidence, Proof, Refusal, Verdict};
use crate::model::header::{ScriptTask, Task};
use crate::model::outcome::{Ending, Halt};
use crate::model::state::State;
use crate::model::text;
use crate::model::trial::{CheckOutput, Role};
use crate::run::config::RunConfig;
use crate::run::session::Session;
use crate::run::{Run, TurnSetup, crash_streak};
use crate::snapshots::{TreePath, git_is_installed};
use crate::store::prompts;
use crate::view::View;

const MAX_OUTPUT_BYTES: usize = 32 << 10;
const MAX_HANDLER_WIDTH: usize = 80;

/// The latest version of the program that failed, which the next prompt shows.
struct FailedVersion {
    edits: EditedFiles,
    output: CheckOutput,
}

pub async fn script(
    session: &Session,
    config: &RunConfig,
    program: &ScriptProgram,
    runner: &ScriptRunner,
    write: bool,
    view: &mut dyn View,
) -> Result<State> {
    let task = ScriptTask {
        name: program.name.clone(),
        expect: runner.expect.clone(),
        write,
        protection: runner.protection(),
    };
    let queued = session.create_run(config, Task::Script(task))?;
    let mut run = Run::open(session, queued, view)?;
    let ending = repair(&mut run, program, runner, write).await.unwrap_or_else(Ending::from);
    Ok(run.finish(ending).await)
}

async fn repair(run: &mut Run<'_>, program: &ScriptProgram, runner: &ScriptRunner, write: bool) -> Result<Ending> {
    run.begin()?;
    let first = execute(run, program, runner, &EditedFiles::new()).await?;
    if first.works {
        run.emit(Event::Repaired { code: program.code(&EditedFiles::new()), diff: String::new() });
        return Ok(Ending::NothingToFix);
    }
    let mut current = FailedVersion { edits: EditedFiles::new(), output: first.output.clone() };
    let mut failing = FailingCode::default();
    failing.add(&program.files(&current.edits), &current.output.output);
    let root = run.checkout().root().to_owned();
    for iteration in 1..=run.header.settings.max_iterations.0 {
        // The agent also works in a copy, so it does not edit the original even if it ignores read-only access.
        let setup = TurnSetup::once(runner.fresh_copy(program, &current.edits)?, Access::ReadOnly);
        run.turn(iteration, &setup, |state, _| prompt(state, program, runner, &current)).await?;
        if let Some(ending) = crash_streak(run.state()) {
            return Ok(ending);
        }
        let edits = match reply::edits(&run.unmasked(run.state().last_message()), program, &current.edits) {
            Ok(edits) => edits,
            Err(reason) => {
                refuse(run, reason);
                continue;
            }
        };
        run.emit(Event::Proposed { diff: program.diff(&current.edits, &edits, &root) });

        let mut execution = execute(run, program, runner, &edits).await?;
        let in_plain_form = if execution.works { None } else { program.in_plain_form(&edits) };
        if let Some(plain) = &in_plain_form {
            run.note("Running the fix again, saved as plain UTF-8 with LF line endings.".into());
            execution = execute(run, plain, runner, &edits).await?;
        }
        let Execution { output, works } = execution;
        run.emit(Event::Checked(output.clone()));

        if let Some(how) = how_it_silences(program, &edits, &output) {
            refuse(run, format!("the change only hides the failure: {how}"));
        } else if works {
            warn_about_added_handlers(run, program, runner, &edits, &failing);
            let evidence = evidence(runner, &first.output, &output);
            run.emit(Event::Judged(Verdict::Accepted(evidence.clone())));
            run.emit(Event::Repaired {
                code: program.code(&edits),
                diff: program.diff(&EditedFiles::new(), &edits, &root),
            });
            if write {
                write_fix(run, in_plain_form.as_ref().unwrap_or(program), &edits)?;
            }
            return Ok(Ending::resolved(evidence));
        } else {
            if output.score.passed() {
                refuse(run, "the program exits 0, but its output lacks the expected text".into());
            } else {
                failing.add(&program.files(&edits), &output.output);
            }
            current = FailedVersion { edits, output };
        }
    }
    Ok(Ending::MaxIterations)
}

async fn execute(
    run: &mut Run<'_>,
    program: &ScriptProgram,
    runner: &ScriptRunner,
    edits: &EditedFiles,
) -> Result<Execution> {
    let command = runner.line.to_string();
    run.emit(Event::Running { role: Role::Program, command: command.clone() });
    let execution = runner.run(program, edits, &run.stop).await?;
    run.emit(Event::Ran {
        tree: None,
        condition: None,
        role: Role::Program,
        command,
        score: execution.output.score,
        runs: 1,
        failures: if execution.works { 0 } else { 1 },
        output: execution.output.output.clone(),
    });
    Ok(execution)
}

/// If the program exits 0 only because the edits hide the failure, describes how they hide it.
fn how_it_silences(program: &ScriptProgram, edits: &EditedFiles, output: &CheckOutput) -> Option<String> {
    if !output.score.passed() {
        return None;
    }
    edits.iter().find_map(|(name, code)| silences(program.original(name), code, &output.output)).map(Into::into)
}

/// Warns about each file in which the fix adds a handler around the failing code. Exit status 0 does not show whether
/// the error is handled correctly or only hidden.
fn warn_about_added_handlers(
    run: &mut Run<'_>,
    program: &ScriptProgram,
    runner: &ScriptRunner,
    edits: &EditedFiles,
    failing: &FailingCode,
) {
    for (name, code) in edits {
        let syntax = languages::syntax(name, code, &runner.line.to_string());
        if let Some(handler) = added_handler(program.original(name), code, syntax, failing) {
            let handler = text::headline(&run.recorder.secrets.mask(handler), MAX_HANDLER_WIDTH);
            run.warn(format!(
                "The fix adds an error handler around the failing code in {name}: `{handler}`. The handler may be \
                 hiding an error that still occurs. Read the diff, or check the output with --expect."
            ));
        }
    }
}

fn evidence(runner: &ScriptRunner, before: &CheckOutput, after: &CheckOutput) -> Evidence {
    let before_and_after = BeforeAndAfter {
        command: runner.line.to_string(),
        before: before.score,
        after: after.score,
        passes: 1,
        tests_fixed: Vec::new(),
        condition: None,
    };
    Evidence::new(Proof::Verified(before_and_after), Vec::new())
}

fn refuse(run: &mut Run<'_>, reason: String) {
    run.emit(Event::Judged(Verdict::refused(Refusal::BadRepair { reason })));
}

fn prompt(state: &State, program: &ScriptProgram, runner: &ScriptRunner, current: &FailedVersion) -> Result<String> {
    let prompt_files = program.for_prompt(&current.edits, &format!("{} {}", runner.line, current.output.output));
    let refusals =
        state.turns.iter().filter_map(|turn| Some(format!("Attempt {}: {}", turn.iteration, turn.refusal()?)));
    let values = json!({
        "iteration": state.iterations() + 1,
        "max_iterations": state.settings().max_iterations.0,
        "files": prompt_files.shown,
        "others": text::list(&prompt_files.others, 100),
        "folder": program.main.is_none(),
        "command": runner.line.to_string(),
        "score": current.output.score.to_string(),
        "output": text::failure_first(&current.output.output, MAX_OUTPUT_BYTES),
        "expect": runner.expect,
        "refusals": refusals.collect::<Vec<_>>(),
        "messages": state.user_messages,
        "instructions": state.header.instructions,
    });
    prompts::render(&state.header.prompts, "script.md", values)
}

/// Writes the fix to the original files, for `--write`. Only the repaired files are snapshotted, so this is fast in a
/// folder of any size.
fn write_fix(run: &mut Run<'_>, program: &ScriptProgram, edits: &EditedFiles) -> Result<()> {
    let Some(folder) = &program.folder else { return Ok(()) };
    if let Some(name) = program.changed_on_disk(edits) {
        let message = format!(
            "the fix was not written because {name} was edited during the run; the fix is saved as a patch in {}",
            run.header.patch_path().display()
        );
        bail!(Halt(Ending::Error { message }));
    }
    let project = &run.session.project;
    if !git_is_installed() {
        let copies = project.records_dir.run_dir(&run.header.id).join("original");
        program.write(edits, &copies)?;
        run.warn(format!(
            "`daveloop undo` will not work because git is not installed. The original files are saved in {}.",
            copies.display()
        ));
        return Ok(());
    }
    let below_root = folder.strip_prefix(&project.root)?;
    let mut repaired = Vec::new();
    for (name, code) in edits {
        repaired.push((TreePath::new(&below_root.join(name)), program.bytes_to_save(name, code)));
    }
    let checkout = project.checkout_for(&run.header);
    let trees = checkout.trees_for_new_contents(&repaired)?;
    let plan = checkout.plan(checkout.transition(&trees.base, &trees.head)?, Overlap::Overwrite { preserved: &[] })?;
    let files = checkout.snapshots().stat(&trees.base, &trees.head)?;
    run.recorder.write_files(&checkout, plan, Event::Snapshot { trees, files })?;
    Ok(())
}
