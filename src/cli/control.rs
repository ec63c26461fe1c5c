//! `daveloop wait`, `stop` and `tell`: a live run, from another shell.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{console, flags};
use crate::flows::recovery;
use crate::model::outcome::{EXIT_FAILED, EXIT_STILL_GOING};
use crate::model::text;
use crate::model::units::Span;
use crate::process;
use crate::store::control::{Mailbox, Message, POLL};
use crate::store::{Home, lock};
use crate::view::{self, Stream, tables};

/// How long `stop` waits for the run to end.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct WaitArgs {
    /// The run [default: the live or latest one, with the rest of its queue]
    id: Option<String>,
    /// Give up after this long, with exit status 124; 0 only looks
    #[arg(short, long, value_name = "TIME", value_parser = parse_timeout)]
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

pub fn wait(args: &WaitArgs) -> Result<u8> {
    let project = args.place.repaired_project()?;
    let home = &project.home;
    let run = home.load(&choose_run(home, args.id.as_deref())?)?.header;
    let ids = if args.id.is_none() && !run.queue.is_empty() { run.queue } else { vec![run.id] };
    let waited = await_end(home, &ids, args.timeout);
    console::tell_notices(&recovery::recover_if_crashed(&project));

    let runs: Vec<_> = ids.iter().filter_map(|id| home.observe_masked(id, &process::secrets()).ok()).collect();
    let screen = console::screen(Stream::Stdout, args.look.color);
    if args.json {
        console::print_results(&runs);
    } else if let [only] = runs.as_slice() {
        view::conclusion(&screen, only, &console::here());
    } else {
        tables::runs(&screen, &runs);
    }
    match waited {
        Waited::AllEnded => Ok(console::exit_status(&runs)),
        Waited::TimedOut => Ok(EXIT_STILL_GOING),
    }
}

pub fn stop(args: &StopArgs) -> Result<u8> {
    let home = args.place.repaired_project()?.home;
    let id = choose_run(&home, args.id.as_deref())?;
    if !home.is_live(&id) {
        Stream::Stdout.write_line(&format!("Run {id} is not running."));
        return Ok(0);
    }
    // If the message is not taken, that is because the run has just ended.
    let _ = Mailbox::of(&home).send(&Message::Stop);
    let mut ids = home.load(&id)?.header.queue;
    ids.push(id.clone());
    match await_end(&home, &ids, Some(STOP_TIMEOUT)) {
        Waited::AllEnded => {
            Stream::Stdout.write_line(&format!("Stopped run {id}. `daveloop resume` goes on with it."));
            Ok(0)
        }
        Waited::TimedOut => {
            Stream::Stdout.write_line(&format!("Run {id} was asked to stop, and has not done so yet."));
            Ok(EXIT_FAILED)
        }
    }
}

pub fn tell(args: &TellArgs) -> Result<u8> {
    let home = args.place.repaired_project()?.home;
    let id = choose_run(&home, args.id.as_deref())?;
    let message = text::clean(args.text.join(" ").trim()).into_owned();
    ensure!(!message.is_empty(), "the message is empty; say what the agent should know");
    ensure!(home.is_live(&id), "run {id} is not running; use `daveloop resume {id} --message TEXT`");
    ensure!(
        lock::active_run(&home).is_none_or(|active| active == id),
        "run {id} is still waiting in its queue; tell it once it has begun"
    );
    Mailbox::of(&home).send(&Message::Tell(message))?;
    Stream::Stdout.write_line(&format!("Passed on to run {id}."));
    Ok(0)
}

/// Unlike other times, this one may be zero.
fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let Span(timeout) = text.parse()?;
    Ok(timeout)
}

/// The run that is `wanted`, or else the live one, or else the latest.
fn choose_run(home: &Home, wanted: Option<&str>) -> Result<String> {
    if wanted.is_none()
        && let Some(active) = lock::active_run(home)
        && home.is_live(&active)
    {
        return Ok(active);
    }
    home.find(wanted)
}

enum Waited {
    AllEnded,
    TimedOut,
}

fn await_end(home: &Home, ids: &[String], timeout: Option<Duration>) -> Waited {
    let started = Instant::now();
    while ids.iter().any(|id| home.is_live(id)) {
        if timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
            return Waited::TimedOut;
        }
        std::thread::sleep(POLL);
    }
    Waited::AllEnded
}
