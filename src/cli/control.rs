//! `daveloop wait`, `stop` and `tell`: a live run, from another shell.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{console, flags};
use crate::flows::history;
use crate::model::outcome::{EXIT_FAILED, EXIT_STILL_GOING};
use crate::model::text;
use crate::model::units::Span;
use crate::store::control::{Mailbox, Message, POLL};
use crate::store::{Home, lock};
use crate::view::{self, Stream, tables};

#[derive(clap::Args)]
pub struct WaitArgs {
    /// The run [default: the live or latest one, with the rest of its queue]
    id: Option<String>,
    /// Give up after this long, with exit status 124; 0 only looks
    #[arg(short, long, value_name = "TIME", value_parser = patience)]
    timeout: Option<Duration>,
    /// Print the result as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    place: flags::Place,
    #[command(flatten)]
    look: flags::Look,
}

#[derive(clap::Args)]
pub struct StopArgs {
    /// The run; the rest of its queue stops too [default: the live one]
    id: Option<String>,
    #[command(flatten)]
    place: flags::Place,
}

#[derive(clap::Args)]
pub struct TellArgs {
    /// What the agent should know
    #[arg(required = true)]
    text: Vec<String>,
    /// The run [default: the live one]
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    place: flags::Place,
}

fn patience(text: &str) -> Result<Duration, &'static str> {
    if text == "0" { Ok(Duration::ZERO) } else { text.parse::<Span>().map(|span| span.0) }
}

fn live_or_latest(home: &Home, wanted: Option<&str>) -> Result<String> {
    lock::active_run(home).filter(|id| wanted.is_none() && home.is_live(id)).map_or_else(|| home.find(wanted), Ok)
}

/// Whether all have ended.
fn await_end(home: &Home, ids: &[String], timeout: Option<Duration>) -> bool {
    let started = Instant::now();
    while ids.iter().any(|id| home.is_live(id)) {
        if timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
            return false;
        }
        std::thread::sleep(POLL);
    }
    true
}

pub fn wait(args: &WaitArgs) -> Result<u8> {
    let project = args.place.repaired_project()?;
    let run = project.home.load(&live_or_latest(&project.home, args.id.as_deref())?)?.header;
    let ids = if args.id.is_none() && !run.queue.is_empty() { run.queue } else { vec![run.id] };
    let ended = await_end(&project.home, &ids, args.timeout);
    history::recover_if_crashed(&project)?;
    let runs: Vec<_> = ids.iter().filter_map(|id| project.home.observe(id).ok()).collect();
    let screen = console::screen(Stream::Stdout, args.look.color);
    match &runs[..] {
        _ if args.json => console::print_results(&runs),
        [run] => view::conclusion(&screen, run, &console::here()),
        _ => tables::runs(&screen, &runs),
    }
    Ok(if ended { console::exit_status(&runs) } else { EXIT_STILL_GOING })
}

pub fn stop(args: &StopArgs) -> Result<u8> {
    let home = args.place.repaired_project()?.home;
    let id = live_or_latest(&home, args.id.as_deref())?;
    let (said, status) = if !home.is_live(&id) {
        (format!("Run {id} is not running."), 0)
    } else {
        // If the message is not taken, that is because the run has just ended.
        let _ = Mailbox::of(&home).send(&Message::Stop);
        let ids = [home.load(&id)?.header.queue, vec![id.clone()]].concat();
        match await_end(&home, &ids, Some(Duration::from_secs(60))) {
            true => (format!("Stopped run {id}. `daveloop resume` goes on with it."), 0),
            false => (format!("Run {id} was asked to stop, and has not done so yet."), EXIT_FAILED),
        }
    };
    Stream::Stdout.write(format!("{said}\n").as_bytes());
    Ok(status)
}

pub fn tell(args: &TellArgs) -> Result<u8> {
    let (home, message) = (args.place.repaired_project()?.home, text::clean(args.text.join(" ").trim()).into_owned());
    let id = live_or_latest(&home, args.id.as_deref())?;
    ensure!(!message.is_empty(), "the message is empty; say what the agent should know");
    ensure!(home.is_live(&id), "run {id} is not running; use `daveloop resume {id} --message TEXT`");
    ensure!(
        lock::active_run(&home).is_none_or(|active| active == id),
        "run {id} is still waiting in its queue; tell it once it has begun"
    );
    Mailbox::of(&home).send(&Message::Tell(message))?;
    Stream::Stdout.write(format!("Passed on to run {id}.\n").as_bytes());
    Ok(0)
}
