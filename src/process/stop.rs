//! Requests to stop: Ctrl-C and other signals, `daveloop stop`, and the time limit.
//!
//! Stops form a tree. A signal reaches all of them, and a request reaches one stop and those below it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::os;
use crate::model::outcome::{EXIT_INTERRUPTED, Ending, Halt, LimitKind};

/// How long daveloop has to kill the agent and save its records after an urgent signal. It then exits, and leaves the
/// rest to the keepers and the journal.
const URGENT_GRACE: Duration = Duration::from_secs(2);

/// The interrupt state. It is global because a signal reaches the whole process. Each request also wakes all watchers,
/// which then check their own stop.
static INTERRUPTS: LazyLock<watch::Sender<Interrupts>> = LazyLock::new(watch::Sender::default);

/// What the user has done to stop this process.
#[derive(Clone, Copy, Default)]
struct Interrupts {
    level: InterruptLevel,
    /// Whether the user has requested a stop by some means other than a signal.
    asked_by_request: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
enum InterruptLevel {
    #[default]
    NotInterrupted,
    Interrupted,
    /// A signal arrived after the user had already asked to stop.
    Urgent,
}

impl Interrupts {
    fn record_signal(&mut self) {
        let asked_before = self.asked_by_request || self.level != InterruptLevel::NotInterrupted;
        self.level = if asked_before { InterruptLevel::Urgent } else { InterruptLevel::Interrupted };
    }

    /// Records a stop request. Only one at the root comes from the user; below it, daveloop is ending one of its own
    /// runs.
    fn record_request(&mut self, scope: &StopScope) {
        if scope.parent.is_none() {
            self.asked_by_request = true;
        }
    }
}

/// A node in the tree of stops, shared by a stop and its clones.
#[derive(Default)]
struct StopScope {
    requested: AtomicBool,
    parent: Option<Arc<StopScope>>,
}

impl StopScope {
    fn is_requested(&self) -> bool {
        self.requested.load(Ordering::SeqCst) || self.parent.as_deref().is_some_and(Self::is_requested)
    }
}

/// A cancellation token. A clone is the same stop; a [child](Self::child) can also be stopped alone.
#[derive(Clone)]
pub struct Stop {
    deadline: Option<Instant>,
    /// The lowest interrupt level at which this stop fires.
    fires_at: InterruptLevel,
    scope: Arc<StopScope>,
}

impl Stop {
    pub fn after(time_limit: Option<Duration>) -> Self {
        let deadline = time_limit.map(|limit| Instant::now() + limit);
        Self { deadline, fires_at: InterruptLevel::Interrupted, scope: Arc::default() }
    }

    /// A stop for cleanup work, which only a second Ctrl-C interrupts.
    pub fn only_if_urgent() -> Self {
        Self { deadline: None, fires_at: InterruptLevel::Urgent, scope: Arc::default() }
    }

    /// A stop that fires when this one does. A request on the child affects neither this stop nor the child's siblings.
    pub fn child(&self) -> Self {
        let scope = StopScope { requested: AtomicBool::new(false), parent: Some(Arc::clone(&self.scope)) };
        Self { deadline: self.deadline, fires_at: self.fires_at, scope: Arc::new(scope) }
    }

    /// A [child](Self::child) that also fires once `time_limit` has passed.
    pub fn child_within(&self, time_limit: Duration) -> Self {
        let own = Instant::now() + time_limit;
        Self { deadline: Some(self.deadline.map_or(own, |deadline| deadline.min(own))), ..self.child() }
    }

    /// A clone of this stop without its deadline, so that only a request or a signal fires it.
    pub fn without_deadline(&self) -> Self {
        Self { deadline: None, ..self.clone() }
    }

    /// Makes Ctrl-C and other signals fire every stop. A second call, as from the demo's second session, does nothing.
    pub fn on_signals() -> Result<()> {
        static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
        if IS_INSTALLED.swap(true, Ordering::SeqCst) {
            return Ok(());
        }
        os::respecting_nohup(|| ctrlc::set_handler(handle_signal)).context("cannot install the Ctrl-C handler")
    }

    /// Fires this stop and all below it. On a stop without a parent, it also makes the next Ctrl-C urgent.
    pub fn request(&self) {
        self.scope.requested.store(true, Ordering::SeqCst);
        INTERRUPTS.send_modify(|interrupts| interrupts.record_request(&self.scope));
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }

    /// Fails if the stop has fired.
    pub fn check(&self) -> Result<(), Halt> {
        if self.is_interrupted(&INTERRUPTS.borrow()) {
            return Err(Halt(Ending::Interrupted));
        }
        if self.time_left() == Some(Duration::ZERO) {
            return Err(out_of_time());
        }
        Ok(())
    }

    /// Completes when the stop fires.
    pub async fn wait(&self) -> Halt {
        tokio::select! {
            biased;
            () = wait_until(|interrupts| self.is_interrupted(interrupts)) => Halt(Ending::Interrupted),
            () = self.wait_for_deadline() => out_of_time(),
        }
    }

    /// Completes at the second Ctrl-C.
    pub async fn urgent(&self) {
        wait_until(|interrupts| interrupts.level == InterruptLevel::Urgent).await;
    }

    fn is_interrupted(&self, interrupts: &Interrupts) -> bool {
        interrupts.level >= self.fires_at || self.scope.is_requested()
    }

    async fn wait_for_deadline(&self) {
        match self.deadline {
            Some(deadline) => sleep_until(deadline).await,
            None => std::future::pending().await,
        }
    }
}

fn handle_signal() {
    INTERRUPTS.send_modify(Interrupts::record_signal);
    let level = INTERRUPTS.borrow().level;
    if level == InterruptLevel::Urgent {
        std::thread::sleep(URGENT_GRACE);
        std::process::exit(EXIT_INTERRUPTED.into());
    }
}

async fn wait_until(condition: impl FnMut(&Interrupts) -> bool) {
    // Waiting fails only when the sender is dropped, and a static never is.
    let _ = INTERRUPTS.subscribe().wait_for(condition).await;
}

fn out_of_time() -> Halt {
    Halt(Ending::Limit { reason: "the time limit (--max-time) was reached".into(), limit: LimitKind::Time })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_fired(stop: &Stop) -> bool {
        stop.check().is_err()
    }

    #[test]
    fn a_request_reaches_clones_and_children_but_no_parent_or_sibling() {
        let parent = Stop::after(None);
        let stopped = parent.child();
        let sibling = parent.child();
        let grandchild = stopped.child();

        stopped.clone().request();

        assert!(has_fired(&stopped));
        assert!(has_fired(&grandchild));
        assert!(has_fired(&stopped.child()), "a child that is made later starts out stopped");
        assert!(!has_fired(&parent));
        assert!(!has_fired(&sibling));
    }

    #[tokio::test]
    async fn a_waiting_child_is_woken_by_its_parents_request() {
        let parent = Stop::after(None);
        let child = parent.child();
        let (Halt(ending), ()) = tokio::join!(biased; child.wait(), async { parent.request() });
        assert_eq!(ending, Ending::Interrupted);
        assert!(!has_fired(&Stop::only_if_urgent()));
    }

    #[tokio::test]
    async fn a_child_can_have_an_earlier_deadline_but_not_a_later_one() {
        let unlimited = Stop::after(None);
        assert!(unlimited.child_within(Duration::ZERO).check().is_err() && unlimited.check().is_ok());
        assert!(Stop::after(Some(Duration::ZERO)).child_within(Duration::from_secs(600)).check().is_err());
    }

    #[tokio::test]
    async fn a_child_has_its_parents_deadline() {
        let Halt(ending) = Stop::after(Some(Duration::from_millis(1))).child().wait().await;
        assert!(matches!(ending, Ending::Limit { limit: LimitKind::Time, .. }));
    }

    #[test]
    fn one_signal_fires_every_stop_except_those_for_cleanup() {
        let mut interrupts = Interrupts::default();
        interrupts.record_signal();
        assert!(Stop::after(None).child().is_interrupted(&interrupts));
        assert!(!Stop::only_if_urgent().is_interrupted(&interrupts));

        interrupts.record_signal();
        assert!(Stop::only_if_urgent().is_interrupted(&interrupts));
    }

    #[test]
    fn a_signal_is_urgent_only_after_the_user_has_asked_once() {
        let session = Stop::after(None);
        for (requested, wanted) in
            [(session.clone(), InterruptLevel::Urgent), (session.child(), InterruptLevel::Interrupted)]
        {
            let mut interrupts = Interrupts::default();
            interrupts.record_request(&requested.scope);
            interrupts.record_signal();
            assert_eq!(interrupts.level, wanted);
        }
    }

    #[test]
    fn a_request_after_a_signal_is_not_urgent() {
        let mut interrupts = Interrupts::default();
        interrupts.record_signal();
        interrupts.record_request(&Stop::after(None).scope);
        assert_eq!(interrupts.level, InterruptLevel::Interrupted);
    }
}
