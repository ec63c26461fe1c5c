//! `daveloop script`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::console::{self, Console};
use super::flags;
use crate::agent::Access;
use crate::flows::script::{self, ScriptProgram, ScriptRunner};
use crate::model::settings::{Context, Settings};
use crate::model::text;
use crate::model::units::{Count, Span};
use crate::run::config::RunConfig;
use crate::run::project::Project;
use crate::run::runtime::block_on;
use crate::store::files;
use crate::store::lock::LockScope;
use crate::view::PrintTarget;

#[derive(clap::Args, Serialize)]
pub struct ScriptArgs {
    /// The program: a file, a folder (with --run), or - for stdin
    #[serde(skip)]
    file: PathBuf,
    /// The command that runs the program, from the root of its copy; {} stands for the file [default: chosen by the #!
    /// line or file extension]
    #[arg(long, value_name = "CMD")]
    run: Option<String>,
    /// Text that the program's output must contain
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    expect: Option<String>,
    /// Apply a working fix to the original program; `daveloop undo` reverts it
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    #[serde(skip)]
    location: flags::ProjectFlags,
    /// Time limit for each run of the program
    #[arg(long, value_name = "TIME", default_value = "30", allow_negative_numbers = true, help_heading = "Limits")]
    run_timeout: Span,
    /// Maximum number of fixes to try [default: 5]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true, help_heading = "Limits")]
    max_iterations: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::LimitFlags,
    #[command(flatten)]
    #[serde(flatten)]
    agent: flags::AgentFlags,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::OutputFlags,
}

pub fn run(args: &ScriptArgs) -> Result<u8> {
    let program = program(args)?;
    let project = project(args, &program)?;
    let settings = settings(args, &project)?;
    let runner = ScriptRunner::new(&program, args.run.as_deref(), args.expect.clone(), args.run_timeout, &settings)?;
    let config = RunConfig::check(&project, settings, Access::ReadOnly)?;

    // The repaired program goes to stdout.
    let mut console = Console::on(PrintTarget::Stderr, config.settings(), &args.output);
    let reach = if args.write { LockScope::RecordsAndFiles } else { LockScope::RecordsOnly };
    let session = console.open_session_in_place(reach, project, config.settings())?;
    let work = script::script(&session, &config, &program, &runner, args.write, &mut console.view);
    let state = block_on(work)?;
    if let Some(repair) = state.flow.repair()
        && !args.output.prints_json()
    {
        print_code(&repair.code);
    }
    Ok(console::exit_status(&[state]))
}

fn program(args: &ScriptArgs) -> Result<ScriptProgram> {
    if args.file != Path::new("-") {
        return ScriptProgram::open(&args.file);
    }
    ensure!(!args.write, "--write needs a file; redirect the output instead");
    ScriptProgram::from_stdin(files::read_bounded(std::io::stdin(), "standard input")?)
}

/// The project that records the run. It must contain the program, because `undo` has to work there.
fn project(args: &ScriptArgs, program: &ScriptProgram) -> Result<Project> {
    let project = args.location.project()?;
    match &program.folder {
        Some(folder) if !folder.starts_with(&project.root) => Project::locate(folder),
        _ => Ok(project),
    }
}

fn settings(args: &ScriptArgs, project: &Project) -> Result<Settings> {
    let defaults = Settings { max_iterations: Count(5), ..Settings::default() };
    let settings = flags::settings(&defaults, &project.root, &project.dir, args)?;
    let agent_command = settings.agent_command.as_deref().map(with_absolute_paths);
    Ok(Settings { check: None, context: Context::Fresh, agent_command, ..settings })
}

/// Makes the relative file paths in the agent's command absolute, because the agent runs in the copy.
fn with_absolute_paths(command: &str) -> String {
    let words: Vec<_> = command.split(' ').map(absolute_path_if_local).collect();
    words.join(" ")
}

fn absolute_path_if_local(word: &str) -> String {
    let path = Path::new(word);
    let is_local_file = word.contains(['/', '.']) && path.is_relative() && path.is_file();
    if is_local_file && let Ok(absolute) = std::path::absolute(path) {
        return shell_words::quote(&absolute.to_string_lossy()).into_owned();
    }
    word.to_owned()
}

/// Prints the program: without escape sequences on a terminal, and byte for byte otherwise.
fn print_code(code: &str) {
    if PrintTarget::Stdout.is_terminal() {
        PrintTarget::Stdout.write(text::clean(code).as_bytes());
    } else {
        PrintTarget::Stdout.write(code.as_bytes());
    }
}
