//! Connects a session to the terminal, the keyboard and signals, and turns its runs into an exit status.

use std::io::{self, BufRead, IsTerminal};

use anyhow::Result;

use super::detach;
use super::flags::Output;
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
use crate::store::lock::Reach;
use crate::view::{self, Detail, Json, JsonLines, Screen, SideBySide, Stream, Terminal, View, tables};

pub struct Console {
    pub screen: Screen,
    pub view: Vec<Box<dyn View>>,
    detail: Detail,
    json: JsonLines,
}

impl Console {
    /// People read stdout, unless JSON goes there.
    pub fn new(settings: &Settings, output: &Output) -> Self {
        let for_people = if output.prints_json() { Stream::Stderr } else { Stream::Stdout };
        Self::on(for_people, settings, output)
    }

    /// What is meant for people goes to the given stream.
    pub fn on(for_people: Stream, settings: &Settings, output: &Output) -> Self {
        let detail = Detail::of(settings);
        if detach::is_detached() {
            let json = JsonLines { results: false, events: false };
            return Self { screen: screen(Stream::Nowhere, settings.color), view: Vec::new(), detail, json };
        }
        let screen = screen(for_people, settings.color);
        let terminal = Terminal::new(screen.clone(), detail, &here());
        let json = JsonLines { results: output.json, events: output.events };
        Self { screen, view: vec![Box::new(terminal), Box::new(Json::new(json, process::secrets()))], detail, json }
    }

    /// Opens a session for this many runs, which all work in `place`.
    pub fn open_session(&self, project: Project, settings: &Settings, place: Place, runs: usize) -> Result<Session> {
        match place {
            Place::UsersFolder => self.open_session_reaching(Reach::RecordsAndFiles, project, settings),
            Place::PrivateCopy => self.open_session_for_copies(project, settings, runs),
        }
    }

    fn open_session_for_copies(&self, project: Project, settings: &Settings, runs: usize) -> Result<Session> {
        let jobs = settings.jobs.map_or(1, |Count(jobs)| jobs).min(runs.try_into()?);
        let budget = Budget::new(settings, jobs);
        let mut session = Session::for_copies(project, jobs as usize, stop_for(settings)?, budget)?;
        // Side by side, nobody could tell for which run a typed line is meant.
        if jobs == 1 {
            self.pass_on_typing(&mut session);
        }
        Ok(session)
    }

    pub fn open_session_reaching(&self, reach: Reach, project: Project, settings: &Settings) -> Result<Session> {
        let mut session = Session::in_place(project, reach, stop_for(settings)?, Budget::new(settings, 1))?;
        self.pass_on_typing(&mut session);
        Ok(session)
    }

    /// A large project takes a while to copy, and its run shows nothing until then.
    pub fn while_copying<T>(&self, session: &Session, work: impl FnOnce() -> T) -> T {
        if session.place() == Place::UsersFolder {
            return work();
        }
        self.screen.show_activity("Making a private copy");
        let outcome = work();
        self.screen.hide_footer();
        outcome
    }

    /// Hands the session each line that the user types, from a thread of its own.
    fn pass_on_typing(&self, session: &mut Session) {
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

    /// Carries out fixes or sweeps.
    pub fn work_through(mut self, mut session: Session, queued_runs: Vec<QueuedRun>) -> Result<u8> {
        detach::announce(queued_runs.iter().map(|queued| queued.id.as_str()), Some(session.place()));
        let ended = if session.jobs() > 1 {
            self.work_side_by_side(&mut session, queued_runs)?
        } else {
            block_on(queue::work_through(&mut session, queued_runs, &mut self.view))?
        };
        if ended.len() > 1 {
            tables::runs(&self.screen, &ended);
            view::after_queue(&self.screen, &ended);
            self.screen.flush();
        }
        Ok(exit_status(&ended))
    }

    fn work_side_by_side(&self, session: &mut Session, queued_runs: Vec<QueuedRun>) -> Result<Vec<State>> {
        let board = SideBySide::new(self.screen.clone(), self.detail, queued_runs.len(), session.jobs());
        let json = self.json;
        let ended = queue::work_side_by_side(session, queued_runs, |id| {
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

/// `None` after Ctrl-D.
fn typed_line() -> Option<String> {
    process::await_typing();
    let mut line = Vec::new();
    match io::stdin().lock().read_until(b'\n', &mut line) {
        Ok(0) | Err(_) => None,
        Ok(_) => Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into()),
    }
}

/// 0 only if every run succeeded.
pub fn exit_status(runs: &[State]) -> u8 {
    runs.iter().map(State::exit_status).max().unwrap_or(0)
}
