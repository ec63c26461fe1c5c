//! `daveloop script`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::console::{self, Console};
use super::flags;
use crate::agent::Access;
use crate::flows::script::{self, Program, Runner};
use crate::flows::{self, Order, Project};
use crate::model::settings::{Context, Settings};
use crate::model::text;
use crate::model::units::{Count, Span};
use crate::store::files;
use crate::view::Stream;

#[derive(clap::Args, Serialize)]
pub struct Args {
    /// The program: a file, a folder (with --run), or - for stdin
    #[serde(skip)]
    file: PathBuf,
    /// How to run it, from the root of its copy; {} is the file [default: by #! line or ending]
    #[arg(long, value_name = "CMD")]
    run: Option<String>,
    /// Text that its output must contain
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    expect: Option<String>,
    /// Apply a working fix to the original; `daveloop undo` takes it back
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    #[serde(skip)]
    place: flags::Place,
    /// Time for each run of the program
    #[arg(long, value_name = "TIME", default_value = "30", allow_negative_numbers = true, help_heading = "Limits")]
    run_timeout: Span,
    /// Most fixes to try [default: 5]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true, help_heading = "Limits")]
    max_iterations: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::Limits,
    #[command(flatten)]
    #[serde(flatten)]
    agent: flags::Agent,
    #[command(flatten)]
    #[serde(flatten)]
    output: flags::Output,
}

pub fn run(args: &Args) -> Result<u8> {
    let from_stdin = args.file == Path::new("-");
    ensure!(!(from_stdin && args.write), "--write needs a file; redirect the output instead");
    let program = if from_stdin {
        Program::from_stdin(files::read_bounded(std::io::stdin(), "standard input")?)
    } else {
        Program::open(&args.file)
    }?;
    let runner = Runner::new(&program, args.run.as_deref(), args.expect.clone(), args.run_timeout)?;
    // The run is recorded in the tree that holds the program, since that is where `undo` has to work.
    let project = args.place.project()?;
    let project = program
        .folder
        .as_ref()
        .filter(|it| !it.starts_with(&project.root))
        .map_or(Ok(project), |it| Project::locate(it))?;
    let settings = flags::settings(
        &Settings { max_iterations: Count(5), ..Settings::default() },
        &project.root,
        &project.dir,
        args,
    )?;
    let agent_command = settings.agent_command.as_deref().map(anchored);
    let order = Order::check(
        &project,
        Settings { check: None, context: Context::Fresh, agent_command, ..settings },
        Access::ReadOnly,
    )?;

    let mut console = Console::new(order.settings(), &args.output, true);
    let mut session = console.open_session(project, order.settings())?;
    let state =
        flows::block_on(script::script(&mut session, &order, &program, &runner, args.write, &mut console.view))??;
    if let Some(repair) = state.flow.repair().filter(|_| !args.output.json && !args.output.events) {
        Stream::Stdout.write(
            if Stream::Stdout.is_terminal() { text::clean(&repair.code) } else { (&repair.code).into() }.as_bytes(),
        );
    }
    Ok(console::exit_status(&[state]))
}

/// The agent runs in the copy, so files that its command names from here need their whole path.
fn anchored(command: &str) -> String {
    let anchor = |word: &str| {
        let is_local = word.contains(['/', '.']) && Path::new(word).is_relative() && Path::new(word).is_file();
        let path = std::path::absolute(word).ok().filter(|_| is_local);
        path.map_or_else(|| word.to_owned(), |path| shell_words::quote(&path.to_string_lossy()).into_owned())
    };
    command.split(' ').map(anchor).collect::<Vec<_>>().join(" ")
}
