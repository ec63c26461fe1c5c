//! `daveloop wait`, `stop` and `tell`, which control an active run from another shell.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::printing;
use super::watch::LiveView;
use super::{console, flags};
use crate::flows::resume;
use crate::model::header::Header;
use crate::model::ids::RunId;
use crate::model::outcome::{EXIT_FAILED, EXIT_STILL_RUNNING};
use crate::model::place::Place;
use crate::model::text;
use crate::model::units::{Count, Span};
use crate::run::live;
use crate::run::recovery;
use crate::store::RecordsDir;
use crate::store::control::{ControlMessage, Mailbox, POLL_INTERVAL};
use crate::view::{self, Detail, PrintTarget, tables};

/// How long `stop` waits for the run to end.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct WaitArgs {
    /// The run to wait for [default: the active or latest run, and the rest of its queue]
    id: Option<String>,
    /// Stop waiting after this long, with exit status 124; 0 checks without waiting
    #[arg(short, long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Duration>,
    /// Print the result as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    location: flags::ProjectFlags,
    #[command(flatten)]
    style: flags::ColorFlags,
}

#[derive(clap::Args)]
pub struct StopArgs {
    /// The run to stop; the rest of its queue stops too, unless it runs in parallel [default: the active run]
    id: Option<String>,
    #[command(flatten)]
    location: flags::ProjectFlags,
}

#[derive(clap::Args)]
pub struct TellArgs {
    /// The message for the agent
    #[arg(required = true)]
    text: Vec<String>,
    /// The run to send the message to [default: the active run]
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    location: flags::ProjectFlags,
}

pub fn wait(args: &WaitArgs) -> Result<u8> {
    let project = args.location.recovered_project()?;
    let records_dir = &project.records_dir;
    let run = live::run_or_queue(records_dir, args.id.as_deref())?;
    let ids = if args.id.is_none() && !run.queue.is_empty() { run.queue.clone() } else { vec![run.id.clone()] };
    let screen = printing::screen(PrintTarget::Stdout, args.style.color);
    let shows_work = screen.is_live() && !args.json && args.timeout != Some(Duration::ZERO);
    let mut live_view = shows_work.then(|| LiveView::open(records_dir, &run, &ids, &screen));
    let waited = await_end(records_dir, &ids, args.timeout, || {
        if let Some(view) = &mut live_view {
            view.catch_up();
        }
    });
    screen.hide_footer();
    screen.flush();
    printing::print_notices(&recovery::recover_if_crashed(&project));

    let runs: Vec<_> = ids.iter().filter_map(|id| records_dir.observe_masked(id).ok()).collect();
    if args.json {
        printing::print_results(&runs);
    } else if let [only] = runs.as_slice() {
        view::show_verdict(&screen, only, &printing::here(), Detail::Normal);
    } else {
        tables::runs(&screen, &runs);
        view::after_queue(&screen, &runs);
    }
    match waited {
        Waited::AllEnded => Ok(console::exit_status(&runs)),
        Waited::TimedOut => Ok(EXIT_STILL_RUNNING),
    }
}

pub fn stop(args: &StopArgs) -> Result<u8> {
    let records_dir = args.location.recovered_project()?.records_dir;
    let run = live::run_or_queue(&records_dir, args.id.as_deref())?;
    let id = &run.id;
    if !records_dir.is_live(id) {
        PrintTarget::Stdout.write_line(&format!("Run {id} is not running."));
        return Ok(0);
    }
    let is_side_by_side = run.place == Place::PrivateCopy && run.settings.jobs.is_some_and(|Count(jobs)| jobs > 1);
    let stops_alone = (is_side_by_side || run.attempt.is_some()) && args.id.is_some();
    let mut ids = vec![id.clone()];
    if !stops_alone {
        ids.extend_from_slice(&run.queue);
    }
    let message = if stops_alone { ControlMessage::StopAlone } else { ControlMessage::Stop };
    // Sending fails if the run has just ended. The message then goes to the next live run in its queue.
    for member in ids.iter().filter(|member| records_dir.is_live(member)) {
        if Mailbox::of(&records_dir, &Header { id: member.clone(), ..run.clone() }).send(&message).is_ok() {
            break;
        }
    }
    if stops_alone && !live::is_active(&records_dir, &run) && records_dir.is_live(id) {
        PrintTarget::Stdout.write_line(&format!("Run {id} will not start."));
        return Ok(0);
    }
    match await_end(&records_dir, &ids, Some(STOP_TIMEOUT), || ()) {
        Waited::AllEnded if run.attempt.is_some() => {
            PrintTarget::Stdout.write_line(&format!("Stopped attempt {id}. The other attempts continue."));
            Ok(0)
        }
        Waited::AllEnded => {
            // Other runs may work in parallel with an isolated run, so a bare `resume` could pick another one.
            let resume = if run.place == Place::PrivateCopy && (stops_alone || run.queue.is_empty()) {
                &format!("resume {id}")
            } else {
                "resume"
            };
            PrintTarget::Stdout.write_line(&format!("Stopped run {id}. Run `daveloop {resume}` to continue it."));
            Ok(0)
        }
        Waited::TimedOut => {
            PrintTarget::Stdout.write_line(&format!("Run {id} was asked to stop, but is still running."));
            Ok(EXIT_FAILED)
        }
    }
}

pub fn tell(args: &TellArgs) -> Result<u8> {
    let records_dir = args.location.recovered_project()?.records_dir;
    let run = live::single_run(&records_dir, args.id.as_deref())?;
    let id = &run.id;
    let message = text::clean(args.text.join(" ").trim()).into_owned();
    ensure!(!message.is_empty(), "the message is empty; say what the agent should know");
    if !records_dir.is_live(id) {
        let whole = id.whole_run();
        resume::ensure_can_go_on(&records_dir.observe(&whole)?).with_context(|| format!("run {id} is not running"))?;
        bail!("run {id} is not running; to go on with your message, use `daveloop resume {whole} --message TEXT`");
    }
    ensure!(live::is_active(&records_dir, &run), "run {id} is still waiting in its queue; try again after it starts");
    Mailbox::of(&records_dir, &run).send(&ControlMessage::Tell(message))?;
    PrintTarget::Stdout.write_line(&format!("Sent the message to run {id}."));
    Ok(0)
}

/// Parses the timeout of `wait`. Unlike other durations, it may be zero.
fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let Span(timeout) = text.parse()?;
    Ok(timeout)
}

enum Waited {
    AllEnded,
    TimedOut,
}

/// Waits until none of the runs is live. `after_pause` is called each time before the runs are checked again.
fn await_end(
    records_dir: &RecordsDir,
    ids: &[RunId],
    timeout: Option<Duration>,
    mut after_pause: impl FnMut(),
) -> Waited {
    let started = Instant::now();
    while ids.iter().any(|id| records_dir.is_live(id)) {
        if timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
            return Waited::TimedOut;
        }
        std::thread::sleep(POLL_INTERVAL);
        after_pause();
    }
    Waited::AllEnded
}
