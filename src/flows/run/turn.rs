//! One iteration's turn, with as many attempts as the agent's failures call for.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use chrono::{DateTime, Local, TimeDelta, Utc};

use super::Run;
use crate::agent::{Access, Heard, Launch, Surroundings, Thread};
use crate::checkout::Author;
use crate::model::event::{Event, Sink};
use crate::model::outcome::{Ending, Halt, LimitKind};
use crate::model::settings::{Context, Settings};
use crate::model::state::State;
use crate::model::sweep::Phase;
use crate::model::text;
use crate::model::turn::{Failure, FailureClass, TurnEnd};
use crate::model::units::Dollars;
use crate::store::files;

const MOST_FAILURES: u32 = 5;
const LONGEST_WAIT: TimeDelta = TimeDelta::hours(6);

/// How a flow wants its agent.
pub struct Briefing {
    pub dir: PathBuf,
    pub access: Access,
    /// Standing rules, which outlast a compacted conversation where the agent allows.
    pub rules: String,
    /// Whether turns may share a conversation.
    pub remembers: bool,
    pub phase: Option<Phase>,
}

impl Briefing {
    /// For a turn that stands alone.
    pub fn once(dir: PathBuf, access: Access) -> Self {
        let rules = "You are working unattended, under daveloop. Nobody can answer questions.".into();
        Self { dir, access, rules, remembers: false, phase: None }
    }
}

#[derive(Debug, PartialEq)]
enum Remedy {
    StartAfresh,
    WaitUntil(DateTime<Utc>),
    End(Ending),
}

impl Run<'_> {
    /// Starts an agent that takes a while to load, so that this overlaps the first snapshot.
    pub fn warm_up(&mut self, briefing: &Briefing) -> Result<()> {
        if self.conversation.agent().abilities().steer && self.check_cost().is_ok() {
            let launch = self.launch(briefing)?;
            self.conversation.start(&launch)?;
        }
        Ok(())
    }

    /// `prompt` is told whether the agent knows the task already. Only a turn that uses up the iteration returns `Ok`.
    pub async fn turn(
        &mut self,
        iteration: u32,
        briefing: &Briefing,
        prompt: impl Fn(&State, bool) -> Result<String>,
    ) -> Result<()> {
        if briefing.access == Access::ReadOnly
            && !self.conversation.agent().abilities().read_only
            && self.state().turns.is_empty()
        {
            self.note(
                "This agent cannot be denied its tools, so whatever it writes while it should only read is discarded."
                    .into(),
            );
        }
        for failures in 1.. {
            let Some(failure) = self.attempt(iteration, briefing, &prompt).await? else { break };
            if failure.class == FailureClass::Budget {
                // Side by side, a run has only used its share, and the others may have left more.
                self.check_cost()?;
                if self.session.budget.sharers == 1 || failures >= MOST_FAILURES {
                    bail!(self.out_of_money());
                }
                continue;
            }
            let reason = text::headline(&failure.message, 200);
            match remedy(
                &failure,
                failures,
                &self.header.agent,
                &self.header.settings,
                self.session.stop.time_left(),
                Utc::now(),
            ) {
                Remedy::StartAfresh => self.emit(Event::ConversationDropped { reason, stalled: false }),
                Remedy::WaitUntil(until) => self.wait(reason, until).await?,
                Remedy::End(ending) => bail!(Halt(ending)),
            }
        }
        Ok(())
    }

    async fn attempt(
        &mut self,
        iteration: u32,
        briefing: &Briefing,
        prompt: impl Fn(&State, bool) -> Result<String>,
    ) -> Result<Option<Failure>> {
        self.session.stop.check()?;
        self.check_cost()?;
        self.catch_up()?;
        self.collect_messages();
        let launch = self.launch(briefing)?;
        let briefed = launch.thread != Thread::New && self.state().conversation.as_ref().is_some_and(|it| it.briefed);
        let mut prompt = prompt(self.state(), briefed)?;
        if !briefed && !self.conversation.agent().abilities().rules_file {
            prompt = format!("{}\n\n{prompt}", briefing.rules);
        }
        self.emit(Event::TurnStarted { iteration, phase: briefing.phase });
        self.recorder.check()?;
        self.recorder.logs.write(&format!("[prompt]\n{}\n[end of prompt]", text::clean(&prompt)));

        self.unrecorded = Some(Author::Run);
        let spent = self.state().usage.cost_usd;
        let mut around =
            Surroundings { sink: &mut self.recorder, stop: &self.session.stop, steering: &mut self.session.steering };
        let heard = self.conversation.turn(&launch, &prompt, self.header.settings.timeout.0, &mut around).await?;
        self.session.budget.spend(self.state().usage.cost_usd - spent);
        // A process that started before the cap was known has to start again to learn of it.
        let uncapped = launch.allowance.is_none() && self.allowance().is_some();
        if uncapped || !briefing.remembers || self.header.settings.context != Context::Resume {
            self.conversation.close(&self.session.stop).await;
        }
        self.recorder.logs.restore();
        self.snapshot(Author::Run)?;
        match heard {
            Heard::Failed(failure) => return Ok(Some(failure)),
            Heard::Ended(end) => self.emit(Event::TurnEnded(end)),
            Heard::Stopped(halt) => {
                self.emit(Event::TurnEnded(TurnEnd::Cut));
                bail!(halt);
            }
        }
        Ok(None)
    }

    fn launch(&self, briefing: &Briefing) -> Result<Launch> {
        let (can, conversation) = (self.conversation.agent().abilities(), self.state().conversation.as_ref());
        let (thread, used) =
            match (conversation.filter(|_| briefing.remembers && can.resume), self.header.settings.context) {
                (Some(known), Context::Resume) => (Thread::Resume(known.id.clone()), known.usage),
                (Some(known), Context::Continue) => (Thread::Latest, known.usage),
                _ => (Thread::New, Default::default()),
            };
        // Put right each time, so that the agent cannot edit its own rules.
        let rules_file = self.session.project.home.rules_file(&self.header.id);
        if std::fs::read(&rules_file).ok().is_none_or(|rules| rules != briefing.rules.as_bytes()) {
            files::write_whole(&rules_file, &briefing.rules)?;
        }
        let (run_id, dir) = (self.header.id.clone(), briefing.dir.clone());
        let heartbeat_file = self.session.project.home.heartbeat_file(&run_id);
        Ok(Launch {
            run_id,
            dir,
            access: briefing.access,
            thread,
            rules_file,
            heartbeat_file,
            allowance: self.allowance(),
            used,
        })
    }

    /// What the agent may still spend.
    fn allowance(&self) -> Option<f64> {
        let (budget, state) = (&self.session.budget, self.state());
        let share = budget.left().map(|left| left / f64::from(budget.sharers));
        share.or_else(|| state.default_cap().map(|cap| cap.0 - state.usage.cost_usd))
    }

    fn check_cost(&self) -> Result<(), Halt> {
        if self.allowance().is_some_and(|left| left < 1e-9) { Err(self.out_of_money()) } else { Ok(()) }
    }

    fn out_of_money(&self) -> Halt {
        let cap = self.session.budget.cap.map(Dollars).or(self.state().default_cap());
        let cap = cap.map(|cap| format!(" of {cap}")).unwrap_or_default();
        Halt(Ending::cost_limit(format!("the cost cap{cap} was reached; --max-cost sets a higher one")))
    }

    pub async fn start_afresh(&mut self, reason: &str) {
        self.conversation.close(&self.session.stop).await;
        self.emit(Event::ConversationDropped { reason: reason.into(), stalled: true });
    }

    /// What the user has said since the last turn goes into the next prompt.
    pub fn collect_messages(&mut self) {
        while let Ok(text) = self.session.steering.try_recv() {
            self.emit(Event::Told { text, delivered: false });
        }
    }

    async fn wait(&mut self, reason: String, until: DateTime<Utc>) -> Result<()> {
        self.emit(Event::Waiting { reason, until });
        self.unrecorded = Some(Author::User);
        // By the wall clock, which goes on while a laptop sleeps.
        while let Ok(left) = (until - Utc::now()).to_std() {
            tokio::select! {
                halt = self.session.stop.wait() => bail!(halt),
                () = tokio::time::sleep(left.min(Duration::from_secs(10))) => {}
            }
        }
        Ok(())
    }

    /// Asks at the terminal. `false` means that nobody is there to answer.
    pub async fn ask(&mut self, question: &str) -> Result<bool> {
        if self.session.keyboard.has_changed().is_err() {
            return Ok(false);
        }
        self.emit(Event::Asked { question: question.into() });
        self.unrecorded = Some(Author::User);
        self.notify(&State { ending: Some(Ending::NeedsInput { question: question.into() }), ..self.state().clone() })
            .await;
        let answer = tokio::select! {
            biased;
            halt = self.session.stop.wait() => bail!(halt),
            answer = self.session.steering.recv() => answer,
            _ = self.session.keyboard.changed() => None,
        };
        Ok(answer.map(|text| self.emit(Event::Told { text, delivered: false })).is_some())
    }
}

/// What to do about the `nth` failure in a row.
fn remedy(
    failure: &Failure,
    nth: u32,
    agent: &str,
    settings: &Settings,
    time_left: Option<Duration>,
    now: DateTime<Utc>,
) -> Remedy {
    let message = &failure.message;
    let error = |message: String| Remedy::End(Ending::Error { message });
    let limit =
        |why: &str| Remedy::End(Ending::Limit { reason: format!("{message} ({why})"), limit: LimitKind::Usage });
    match failure.class {
        FailureClass::Login => error(format!(
            "{agent} cannot log in: {message}. Log in or set a valid API key; `daveloop doctor` checks it."
        )),
        FailureClass::Billing => {
            error(format!("{message}. Add credit or raise the limit with your provider, then resume."))
        }
        FailureClass::Launch => error(launch_advice(message, agent, settings)),
        FailureClass::UsageLimit(_) if settings.no_wait => limit("not waiting, because of --no-wait"),
        FailureClass::UsageLimit(_) if nth >= MOST_FAILURES => limit("it did not lift"),
        FailureClass::UsageLimit(Some(reset)) if reset > now => {
            let when = reset.with_timezone(&Local).format("%F %R");
            match (reset - now > LONGEST_WAIT, time_left.is_some_and(|left| now + left < reset)) {
                (true, _) => limit(&format!("it lifts at {when}, more than 6 hours from now")),
                (_, true) => limit(&format!("it lifts at {when}, after --max-time")),
                _ => Remedy::WaitUntil(reset + TimeDelta::seconds(1)),
            }
        }
        class if nth >= MOST_FAILURES => {
            let message = format!("{agent} failed {MOST_FAILURES} times in a row: {message}");
            if class == FailureClass::Lost { Remedy::End(Ending::Failed { message }) } else { error(message) }
        }
        FailureClass::Lost => Remedy::StartAfresh,
        _ => Remedy::WaitUntil(now + TimeDelta::seconds(1 << (nth - 1))),
    }
}

fn launch_advice(message: &str, agent: &str, settings: &Settings) -> String {
    let unknown = ["unknown option '", "unexpected argument '"]
        .iter()
        .find_map(|it| message.split_once(it)?.1.split('\'').next());
    match unknown {
        Some(flag) if settings.agent_arg.iter().any(|arg| arg.starts_with(flag)) => {
            format!("{agent} has no option {flag}; correct --agent-arg")
        }
        Some(flag) => {
            format!("{agent} is too old: it has no option {flag}. Upgrade it (for Claude Code, `claude update`).")
        }
        None => format!("{agent} could not start: {message}"),
    }
}

/// An agent that keeps dying is not going to fix anything.
pub fn crash_streak(state: &State) -> Option<Ending> {
    let crashes = state.turns[state.turns_before_start..].iter().rev().map_while(|turn| match &turn.end {
        TurnEnd::Crashed { message } => Some(message),
        _ => None,
    });
    let crashes: Vec<_> = crashes.collect();
    (crashes.len() >= MOST_FAILURES as usize)
        .then(|| Ending::Failed { message: format!("{MOST_FAILURES} times in a row, {}", crashes[0]) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_failure_has_its_remedy() {
        let now = Utc::now();
        let lifts_in = |minutes| FailureClass::UsageLimit(Some(now + TimeDelta::minutes(minutes)));
        for (class, nth, wanted) in [
            (FailureClass::Login, 1, "error"),
            (FailureClass::Transient, 1, "1s"),
            (FailureClass::Transient, 4, "8s"),
            (FailureClass::Transient, 5, "error"),
            (FailureClass::Lost, 1, "afresh"),
            (FailureClass::Lost, 5, "error"),
            (lifts_in(1), 1, "61s"),
            (lifts_in(-1), 2, "2s"),
            (lifts_in(120), 1, "limit"),
            (lifts_in(361), 1, "limit"),
            (FailureClass::UsageLimit(None), 5, "limit"),
        ] {
            let (failure, hour) = (Failure { class, message: String::new() }, Some(Duration::from_secs(3600)));
            let got = match remedy(&failure, nth, "it", &Settings::default(), hour, now) {
                Remedy::StartAfresh => "afresh".into(),
                Remedy::WaitUntil(until) => format!("{}s", (until - now).num_seconds()),
                Remedy::End(ending) => ending.outcome().to_string(),
            };
            assert_eq!(got, wanted, "{class:?}, failure {nth}");
        }
    }
}
