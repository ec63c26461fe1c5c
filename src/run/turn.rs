//! Takes the agent's turns, and retries those that fail.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use chrono::{DateTime, Utc};
use tokio::sync::mpsc::UnboundedReceiver;

use super::budget::Budget;
use super::changes::Changes;
use super::recorder::Recorder;
use super::remedy::{FailedTry, MAX_FAILURES, Remedy, denial_streak};
use super::variables;
use crate::agent::{self, Access, AgentTurnOutcome, Conversation, Launch, OriginalProject, Thread, TurnChannels};
use crate::checkout::Author;
use crate::model::event::{Event, Sink};
use crate::model::outcome::{Ending, Halt};
use crate::model::settings::{Context, Settings};
use crate::model::state::State;
use crate::model::sweep::Phase;
use crate::model::text;
use crate::model::turn::{Failure, FailureClass, Payer, TurnEnd, Usage};
use crate::model::units::Dollars;
use crate::process::{PathMapping, Stop};
use crate::store::files;

/// What a turn counts toward a cost cap if the agent has reported neither its cost nor its tokens.
const COST_OF_UNMETERED_TURN: Dollars = Dollars(5.0);

/// The options with which a flow runs its agent.
pub struct TurnSetup {
    pub dir: PathBuf,
    pub access: Access,
    /// Rules for the whole conversation. If the agent supports a rules file, they survive compaction.
    pub rules: String,
    /// Whether turns may share a conversation.
    pub shares_conversation: bool,
    pub phase: Option<Phase>,
    /// Whose edits the run's checkout gets during the turn. They are the user's if the agent works somewhere else.
    pub editor: Author,
}

impl TurnSetup {
    /// The setup for a single turn that shares no conversation with others.
    pub fn once(dir: PathBuf, access: Access) -> Self {
        let rules = "You are working unattended, under daveloop. Nobody can answer questions.".into();
        Self { dir, access, rules, shares_conversation: false, phase: None, editor: Author::Run }
    }
}

/// The other parts of a run that a turn uses.
pub(super) struct TurnContext<'a, 'view> {
    pub changes: Changes<'a, 'view>,
    /// Messages that the user types, or sends with `daveloop tell`.
    pub messages: &'a mut UnboundedReceiver<String>,
    pub stop: &'a Stop,
    /// Once this fires, no further turn begins.
    pub cutoff: Option<&'a Stop>,
}

/// The paths and extra rules that an agent needs in order to work in one lab.
pub(super) struct AgentWorkplace {
    pub path_mapping: PathMapping,
    pub original: Option<OriginalProject>,
    pub rules_file: PathBuf,
    pub heartbeat_file: PathBuf,
    /// Added to the agent's rules, to tell it about the lab.
    pub extra_rules: Option<String>,
}

/// Takes turns with one agent, within the run's budget.
pub struct TurnTaker {
    conversation: Conversation,
    budget: Budget,
    workplace: AgentWorkplace,
}

/// The outcome of one try at a turn.
enum TryOutcome {
    /// The turn ended and used up the iteration, whether or not the agent achieved anything.
    Completed,
    Failed(Failure),
    /// The agent stopped at the default cost cap, which turned out not to apply.
    StoppedAtLiftedCap,
}

impl TurnTaker {
    /// Creates a turn taker for the agent that `settings` name.
    pub(super) fn new(settings: &Settings, workplace: AgentWorkplace, budget: Budget) -> Result<Self> {
        let conversation = Conversation::new(agent::find(settings)?);
        Ok(Self { conversation, budget, workplace })
    }

    pub(super) fn replace_workplace(&mut self, workplace: AgentWorkplace) -> AgentWorkplace {
        std::mem::replace(&mut self.workplace, workplace)
    }

    pub fn agent_name(&self) -> &str {
        self.conversation.agent().name()
    }

    fn rules(&self, setup: &TurnSetup) -> String {
        match &self.workplace.extra_rules {
            Some(more) => format!("{}\n\n{more}", self.workplace.path_mapping.rewrite_paths(&setup.rules)),
            None => setup.rules.clone(),
        }
    }

    pub fn payer(&self) -> Option<Payer> {
        self.conversation.agent().payer()
    }

    pub fn unmasked(&self, text: &str) -> String {
        self.conversation.unmasked(text)
    }

    /// Starts the agent before its prompt is ready. This works only for an agent that accepts messages while it runs.
    pub fn warm_up(&mut self, setup: &TurnSetup, state: &State) -> Result<()> {
        if self.conversation.agent().abilities().steer && self.budget.check(state).is_ok() {
            let launch = self.launch(setup, state)?;
            self.conversation.start(&launch)?;
        }
        Ok(())
    }

    pub async fn close(&mut self, stop: &Stop) {
        self.conversation.close(stop).await;
    }

    pub(super) async fn take(
        &mut self,
        iteration: u32,
        setup: &TurnSetup,
        prompt: impl Fn(&State, bool) -> Result<String>,
        context: &mut TurnContext<'_, '_>,
    ) -> Result<()> {
        let has_read_only_mode = self.conversation.agent().abilities().read_only;
        if setup.access == Access::ReadOnly && !has_read_only_mode && context.changes.recorder.state.turns.is_empty() {
            context.changes.recorder.note(
                "This agent has no read-only mode, so anything that it writes during a read-only turn is discarded."
                    .into(),
            );
        }
        if let Some(ending) = denial_streak(&context.changes.recorder.state) {
            bail!(Halt(ending));
        }
        self.note_if_cap_can_be_exceeded(context.changes.recorder);
        let mut failures = 0;
        loop {
            match self.try_turn(iteration, setup, &prompt, context).await? {
                TryOutcome::Completed => return Ok(()),
                TryOutcome::StoppedAtLiftedCap => {}
                TryOutcome::Failed(failure) => {
                    failures += 1;
                    self.recover_from(&failure, failures, context).await?;
                }
            }
        }
    }

    fn note_if_cap_can_be_exceeded(&self, recorder: &mut Recorder) {
        let state = &recorder.state;
        let is_first_turn = state.turns.len() == state.turns_before_start;
        let can_exceed_cap =
            self.budget.allowance(state).is_some() && !self.conversation.agent().abilities().enforce_allowance;
        if is_first_turn && can_exceed_cap {
            let agent = self.agent_name();
            recorder.note(format!(
                "{agent} reports its cost only after a turn, so one turn can exceed the cost cap by any amount."
            ));
        }
    }

    /// Handles a try that has just ended without reporting its cost. `failure` is `None` if the try did not fail.
    fn handle_unreported_cost(&self, failure: Option<&Failure>, recorder: &mut Recorder) {
        let state = &recorder.state;
        let is_reported = state.current.as_ref().is_some_and(|turn| turn.usage.is_some());
        let abilities = self.conversation.agent().abilities();
        // An agent that is asked to resume a missing conversation exits before it sends any request to the model.
        let was_free = |failure: &Failure| {
            failure.came_before_any_request() || (failure.class == FailureClass::ConversationLost && abilities.resume)
        };
        if is_reported || !abilities.report_cost || failure.is_some_and(was_free) {
            return;
        }
        if failure.is_some() {
            recorder.emit(Event::CostUnknown);
        }
        // An agent that enforces a cap streams its tokens, from which the cost has been estimated.
        if !abilities.enforce_allowance {
            let agent = self.agent_name();
            recorder.emit(Event::CostEstimated { dollars: COST_OF_UNMETERED_TURN.0 });
            recorder.warn(format!(
                "{agent} did not report the cost of a failed turn, so that turn counts as {COST_OF_UNMETERED_TURN} \
                 toward the cost cap, and is not in the cost shown."
            ));
        }
    }

    async fn try_turn(
        &mut self,
        iteration: u32,
        setup: &TurnSetup,
        prompt: impl Fn(&State, bool) -> Result<String>,
        context: &mut TurnContext<'_, '_>,
    ) -> Result<TryOutcome> {
        let TurnContext { changes, messages, stop, cutoff } = context;
        stop.check()?;
        self.budget.check(&changes.recorder.state)?;
        let share = self.budget.reserve(&changes.recorder.state, stop).await?;
        // The cutoff may fire while waiting for budget, so it is checked afterwards. It never prevents the first turn.
        if changes.recorder.state.turns.len() > changes.recorder.state.turns_before_start {
            check_cutoff(stop, *cutoff)?;
        }
        changes.snapshot_if_needed()?;
        collect_messages(messages, changes.recorder);

        let launch = Launch {
            allowance: share.as_ref().map(|share| share.dollars),
            ..self.launch(setup, &changes.recorder.state)?
        };
        let knows_the_task = launch.thread != Thread::New
            && changes.recorder.state.conversation.as_ref().is_some_and(|conversation| conversation.knows_task);
        // Paths are rewritten, because one in a bug report would otherwise send the agent to the user's own files.
        let mut prompt = self.workplace.path_mapping.rewrite_paths(&prompt(&changes.recorder.state, knows_the_task)?);
        if !knows_the_task && !self.conversation.agent().abilities().rules_file {
            prompt = format!("{}\n\n{prompt}", self.rules(setup));
        }
        changes.recorder.emit(Event::TurnStarted { iteration, phase: setup.phase });
        changes.recorder.check()?;
        changes.recorder.logs.write(&format!("[prompt]\n{}\n[end of prompt]", text::clean(&prompt)));

        changes.expect_changes_by(setup.editor);
        let spent_before = changes.recorder.state.counted_cost();
        let billed_before = changes.recorder.state.billed_usd;
        let timeout = changes.recorder.state.settings().timeout.0;
        let mut surroundings = TurnChannels { sink: changes.recorder, stop, steering: messages };
        let heard = self.conversation.turn(&launch, &prompt, timeout, &mut surroundings).await?;
        // This agent reports no cost but another of the run's agents does, so the total is incomplete.
        if changes.recorder.state.header.reports_cost && !self.conversation.agent().abilities().report_cost {
            changes.recorder.emit(Event::CostUnknown);
        }
        match &heard {
            AgentTurnOutcome::Failed(failure) => self.handle_unreported_cost(Some(failure), changes.recorder),
            AgentTurnOutcome::Ended(TurnEnd::Replied { .. }) | AgentTurnOutcome::Stopped(_) => {}
            AgentTurnOutcome::Ended(_) => self.handle_unreported_cost(None, changes.recorder),
        }
        self.budget.spend(changes.recorder.state.counted_cost() - spent_before);
        self.budget.bill(changes.recorder.state.billed_usd - billed_before);
        drop(share);
        let cap_was_lifted = launch.allowance.is_some() && self.budget.allowance(&changes.recorder.state).is_none();
        if !self.can_reuse_process(&launch, setup, &changes.recorder.state) {
            self.conversation.close(stop).await;
        }
        changes.recorder.logs.restore();
        changes.snapshot_if_needed()?;

        match heard {
            AgentTurnOutcome::Ended(end) => {
                changes.recorder.emit(Event::TurnEnded(end));
                Ok(TryOutcome::Completed)
            }
            AgentTurnOutcome::Failed(failure) if failure.class == FailureClass::Budget && cap_was_lifted => {
                Ok(TryOutcome::StoppedAtLiftedCap)
            }
            AgentTurnOutcome::Failed(failure) => Ok(TryOutcome::Failed(failure)),
            AgentTurnOutcome::Stopped(halt) => {
                changes.recorder.emit(Event::TurnEnded(TurnEnd::Interrupted));
                bail!(halt)
            }
        }
    }

    /// Whether the agent's process can take the next turn too.
    fn can_reuse_process(&self, launch: &Launch, setup: &TurnSetup, state: &State) -> bool {
        // A process is given its cost cap when it starts, but whether a cap applies depends on the payer, which may
        // only become known during the turn.
        let has_the_right_cap = launch.allowance.is_some() == self.budget.allowance(state).is_some();
        // When the cost cap is shared with other runs, each turn gets a new share and so needs a new process.
        let shares_a_cap = self.budget.is_shared(state);
        !shares_a_cap && setup.shares_conversation && state.settings().context == Context::Resume && has_the_right_cap
    }

    /// Returns once the turn may be retried, or fails with the run's ending.
    async fn recover_from(&self, failure: &Failure, in_a_row: u32, context: &mut TurnContext<'_, '_>) -> Result<()> {
        let state = &context.changes.recorder.state;
        if failure.class == FailureClass::Budget {
            // With a shared cost cap, the run has used up only its share, and the other runs may have left money
            // unspent.
            self.budget.check(state)?;
            if !self.budget.is_shared(state) || in_a_row >= MAX_FAILURES {
                bail!(self.budget.cap_reached(state));
            }
            return Ok(());
        }
        let failed_try = FailedTry {
            failure,
            in_a_row,
            agent: self.agent_name(),
            settings: state.settings(),
            time_left: context.stop.time_left(),
            now: Utc::now(),
        };
        let reason = text::headline(&failure.message, 200);
        match failed_try.remedy() {
            Remedy::RestartConversation => {
                context.changes.recorder.emit(Event::ConversationDropped { reason, stalled: false })
            }
            Remedy::WaitUntil(until) => {
                context.changes.recorder.emit(Event::Waiting { reason, until });
                context.changes.expect_changes_by(Author::User);
                tokio::select! {
                    waited = wait_until(until, context.stop) => waited?,
                    _ = context.cutoff.unwrap_or(context.stop).wait() => {}
                }
                check_cutoff(context.stop, context.cutoff)?;
            }
            Remedy::End(ending) => bail!(Halt(ending)),
        }
        Ok(())
    }

    fn launch(&self, setup: &TurnSetup, state: &State) -> Result<Launch> {
        // The file is restored before each launch, so that the agent cannot change its own rules.
        let rules = self.rules(setup);
        let rules_are_intact = fs::read(&self.workplace.rules_file).is_ok_and(|found| found == rules.as_bytes());
        if !rules_are_intact {
            files::write_atomically(&self.workplace.rules_file, rules)?;
        }
        let mut launch = Launch {
            variables: variables::for_agent(&state.header, state.agent_role()),
            dir: setup.dir.clone(),
            path_mapping: self.workplace.path_mapping.clone(),
            original: self.workplace.original.clone(),
            access: setup.access,
            thread: Thread::New,
            rules_file: self.workplace.rules_file.clone(),
            heartbeat_file: self.workplace.heartbeat_file.clone(),
            allowance: self.budget.allowance(state),
            used: Usage::default(),
        };
        if let Some(known) = &state.conversation
            && setup.shares_conversation
            && self.conversation.agent().abilities().resume
        {
            launch.thread = match state.settings().context {
                Context::Resume => Thread::Resume(known.id.clone()),
                Context::Continue if known.is_newest => Thread::Latest,
                Context::Continue => Thread::Resume(known.id.clone()),
                Context::Fresh => return Ok(launch),
            };
            launch.used = known.usage;
        }
        Ok(launch)
    }
}

/// Fails if the run has been stopped or cut off. `stop` is checked first, because it may also have fired the cutoff.
fn check_cutoff(stop: &Stop, cutoff: Option<&Stop>) -> Result<(), Halt> {
    stop.check()?;
    match cutoff {
        Some(cutoff) if cutoff.check().is_err() => Err(Halt(Ending::Superseded)),
        _ => Ok(()),
    }
}

/// Journals the messages that the user has sent since the last turn, so that they go into the next prompt.
pub fn collect_messages(messages: &mut UnboundedReceiver<String>, recorder: &mut Recorder) {
    while let Ok(text) = messages.try_recv() {
        recorder.emit(Event::Told { text, delivered: false });
    }
}

/// Waits until `until` by the wall clock, which unlike a timer keeps running while a laptop sleeps.
async fn wait_until(until: DateTime<Utc>, stop: &Stop) -> Result<(), Halt> {
    while let Ok(left) = (until - Utc::now()).to_std() {
        tokio::select! {
            halt = stop.wait() => return Err(halt),
            () = tokio::time::sleep(left.min(Duration::from_secs(10))) => {}
        }
    }
    Ok(())
}
