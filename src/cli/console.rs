//! Connects a session to the terminal, the keyboard and signals, and turns its runs into an exit status.

use std::io::{self, BufRead, IsTerminal};

use anyhow::Result;

use super::detach;
use super::flags::OutputFlags;
use super::printing::{here, screen};
use crate::flows::queue;
use crate::model::place::Place;
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::text;
use crate::model::units::{Count, Span};
use crate::process::{self, Stop};
use crate::run::budget::Budget;
use crate::run::project::Project;
use crate::run::runtime::block_on;
use crate::run::session::QueuedRun;
use crate::run::session::Session;
use crate::store::lock::LockScope;
use crate::view::{self, Detail, Json, JsonLines, PrintTarget, Screen, SideBySide, Terminal, View, tables};

pub struct Console {
    pub screen: Screen,
    pub view: Vec<Box<dyn View>>,
    detail: Detail,
    json: JsonLines,
}

impl Console {
    /// Creates a console whose human-readable output goes to stdout, or to stderr if stdout is used for JSON.
    pub fn new(settings: &Settings, output: &OutputFlags) -> Self {
        Self::on(output.human_output(), settings, output)
    }

    /// Creates a console whose human-readable output goes to `human_output`.
    pub fn on(human_output: PrintTarget, settings: &Settings, output: &OutputFlags) -> Self {
        let detail = Detail::of(settings);
        if detach::is_detached() {
            let json = JsonLines { results: false, events: false };
            return Self { screen: screen(PrintTarget::Nowhere, settings.color), view: Vec::new(), detail, json };
        }
        let screen = screen(human_output, settings.color);
        let terminal = Terminal::new(screen.clone(), detail, &here());
        let json = output.json_lines();
        Self { screen, view: vec![Box::new(terminal), Box::new(Json::new(json, process::secrets()))], detail, json }
    }

    /// Opens a session for this many runs, which all work in `place`.
    pub fn open_session(&self, project: Project, settings: &Settings, place: Place, runs: usize) -> Result<Session> {
        match place {
            Place::UsersFolder => self.open_session_in_place(LockScope::RecordsAndFiles, project, settings),
            Place::PrivateCopy => self.open_session_for_copies(project, settings, runs),
        }
    }

    fn open_session_for_copies(&self, project: Project, settings: &Settings, runs: usize) -> Result<Session> {
        let jobs = settings.jobs.map_or(1, |Count(jobs)| jobs).min(runs.try_into()?);
        let budget = Budget::new(settings, jobs);
        let mut session = Session::for_copies(project, jobs as usize, stop_for(settings)?, budget)?;
        // With parallel runs, it would be unclear which run a typed line is for.
        if jobs == 1 {
            self.forward_typed_lines(&mut session);
        }
        Ok(session)
    }

    pub fn open_session_in_place(&self, reach: LockScope, project: Project, settings: &Settings) -> Result<Session> {
        let mut session = Session::in_place(project, reach, stop_for(settings)?, Budget::new(settings, 1))?;
        self.forward_typed_lines(&mut session);
        Ok(session)
    }

    /// Shows a spinner while `work` makes a private copy. A large project takes a while to copy, and the run prints
    /// nothing until then.
    pub fn while_copying<T>(&self, session: &Session, work: impl FnOnce() -> T) -> T {
        if session.place() == Place::UsersFolder {
            return work();
        }
        self.screen.show_activity("Making a private copy");
        let outcome = work();
        self.screen.hide_footer();
        outcome
    }

    /// Starts a thread that forwards each line that the user types to the session.
    fn forward_typed_lines(&self, session: &mut Session) {
        if !io::stdin().is_terminal() || !process::owns_terminal() || detach::is_detached() {
            return;
        }
        let keyboard = session.attach_keyboard();
        let screen = self.screen.clone();
        std::thread::spawn(move || {
            while let Some(line) = typed_line() {
                screen.echoed(&line);
                let message = text::clean(line.trim());
                if !message.is_empty() {
                    keyboard.typed(&message);
                }
            }
        });
    }

    /// Runs the queued fixes or sweeps, and returns the exit status.
    pub fn run_queue(mut self, mut session: Session, queued_runs: Vec<QueuedRun>) -> Result<u8> {
        detach::announce(queued_runs.iter().map(|queued| queued.id.as_str()), Some(session.place()));
        let ended = if session.jobs() > 1 {
            self.run_in_parallel(&mut session, queued_runs)?
        } else {
            block_on(queue::run_sequentially(&mut session, queued_runs, &mut self.view))?
        };
        if ended.len() > 1 {
            tables::runs(&self.screen, &ended);
            view::after_queue(&self.screen, &ended);
            self.screen.flush();
        }
        Ok(exit_status(&ended))
    }

    fn run_in_parallel(&self, session: &mut Session, queued_runs: Vec<QueuedRun>) -> Result<Vec<State>> {
        let board = SideBySide::new(self.screen.clone(), self.detail, queued_runs.len(), session.jobs());
        let json = self.json;
        let ended = queue::run_in_parallel(session, queued_runs, |id| {
            let views: Vec<Box<dyn View>> =
                vec![Box::new(board.view(id)), Box::new(Json::new(json, process::secrets()))];
            Box::new(views)
        });
        board.close();
        ended
    }
}

fn stop_for(settings: &Settings) -> Result<Stop> {
    Stop::on_signals()?;
    Ok(Stop::after(settings.max_time.map(|Span(time)| time)))
}

/// Reads a line that the user types. `None` after Ctrl-D or a read error.
fn typed_line() -> Option<String> {
    process::wait_for_typed_line();
    let mut line = Vec::new();
    match io::stdin().lock().read_until(b'\n', &mut line) {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into()),
    }
}

/// The highest exit status of the runs, which is 0 only if every run succeeded.
pub fn exit_status(runs: &[State]) -> u8 {
    runs.iter().map(State::exit_status).max().unwrap_or(0)
}
