//! `daveloop show`

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;

use super::flags;
use super::printing;
use crate::model::state::State;
use crate::process::{self, HeadTail};
use crate::run::history;
use crate::run::project::Project;
use crate::run::records;
use crate::store::files;
use crate::view::{self, PrintTarget, html};

const MAX_LOG_BYTES: usize = 256 << 10;

#[derive(clap::Args)]
pub struct ShowArgs {
    /// The run to show [default: the latest run]
    id: Option<String>,
    #[command(flatten)]
    location: flags::ProjectFlags,
    /// Print the result as a line of JSON
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Write a self-contained HTML page next to the logs, and also print it if stdout is not a terminal
    #[arg(long)]
    html: bool,
    #[command(flatten)]
    style: flags::ColorFlags,
}

pub fn run(args: &ShowArgs) -> Result<u8> {
    let project = args.location.recovered_project()?;
    let state = history::latest_started(&project, args.id.as_deref())?;
    if args.html {
        write_page(&project, &state)?;
    } else if args.json {
        printing::print_results(&[state]);
    } else {
        view::show_run(&printing::screen(PrintTarget::Stdout, args.style.color), &state, &printing::here());
    }
    Ok(0)
}

fn write_page(project: &Project, state: &State) -> Result<()> {
    let mut logged = state.header.clone();
    if let Some(choice) = state.attempts().and_then(|attempts| attempts.choice.as_ref()) {
        logged.id = logged.id.part(choice.number);
    }
    let mut logs = Vec::new();
    for iteration in 1..=state.turns.last().map_or(0, |turn| turn.iteration) {
        let log = read_head_and_tail(&logged.log_path(iteration));
        logs.push(log.unwrap_or_else(|_| "This log is missing or cannot be read.".into()));
    }
    let diff = records::readable_patch(project, state)?;
    let page = html::page(state, &diff, &logs, &process::secrets())?;
    let path = state.header.summary_path().with_extension("html");
    files::create_private_dir(&state.header.log_dir)?;
    files::write_atomically(&path, &page)?;
    project.records_dir.hand_over_to_owner(SystemTime::now());
    PrintTarget::Stderr.write_line(&format!("Wrote {}", path.display()));
    if !PrintTarget::Stdout.is_terminal() {
        PrintTarget::Stdout.write(page.as_bytes());
    }
    Ok(())
}

fn read_head_and_tail(log: &Path) -> io::Result<String> {
    let mut kept = HeadTail::new(MAX_LOG_BYTES);
    io::copy(&mut File::open(log)?, &mut kept)?;
    Ok(kept.text())
}
