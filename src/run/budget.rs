//! `--max-cost`, shared by all the runs of a queue or a benchmark, and the default cap, shared by one bug's attempts.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::model::outcome::{Ending, Halt};
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::units::Dollars;
use crate::process::Stop;

/// Sums of costs are not exact, so less than this many dollars is nothing.
const NEGLIGIBLE: f64 = 1e-9;

#[derive(Clone)]
pub struct Budget {
    /// The user's own.
    cap: Option<f64>,
    /// What counts against that.
    all_spending: Account,
    attempts: Option<Attempts>,
}

/// What the attempts of one run have in common.
#[derive(Clone)]
struct Attempts {
    at_work: Arc<AtomicU32>,
    /// What counts against their bug's default cap. A run on its own keeps that count in its state.
    billed: Account,
}

/// Money that so many runs spend at the same time.
#[derive(Clone)]
struct Account {
    sharers: u32,
    ledger: Arc<Mutex<Ledger>>,
}

struct Ledger {
    spent: f64,
    /// What turns that are under way may still spend.
    set_aside: f64,
}

/// The cap that applies to a run, and the account that it is on.
struct Cap {
    cap: f64,
    account: Account,
}

/// What one turn may spend. No other turn is offered that money until this is dropped.
pub struct Share {
    pub dollars: f64,
    account: Account,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.account.ledger().set_aside -= self.dollars;
    }
}

impl Account {
    fn new(sharers: u32, spent: f64) -> Self {
        Self { sharers, ledger: Arc::new(Mutex::new(Ledger { spent, set_aside: 0.0 })) }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Budget {
    pub fn new(settings: &Settings, sharers: u32) -> Self {
        let cap = settings.cost_cap().map(|cap| cap.0);
        Self { cap, all_spending: Account::new(sharers, 0.0), attempts: None }
    }

    /// For so many attempts of one run, which have been `billed` this much before.
    pub fn among_attempts(&self, attempts: u32, billed: f64) -> Self {
        let attempts = Attempts { at_work: Arc::new(AtomicU32::new(attempts)), billed: Account::new(1, billed) };
        Self { attempts: Some(attempts), ..self.clone() }
    }

    /// Leaves the ended attempt's share to the others.
    pub fn end_attempt(&self) {
        if let Some(attempts) = &self.attempts {
            attempts.at_work.fetch_sub(1, Ordering::SeqCst);
        }
    }

    pub fn spend(&self, dollars: f64) {
        self.all_spending.ledger().spent += dollars;
    }

    /// Counts the part of what was spent that no subscription is known to have covered.
    pub fn bill(&self, dollars: f64) {
        if let Some(attempts) = &self.attempts {
            attempts.billed.ledger().spent += dollars;
        }
    }

    pub fn is_spent(&self) -> bool {
        self.cap.is_some_and(|cap| cap - self.all_spending.ledger().spent < NEGLIGIBLE)
    }

    /// Whether others may spend under the same cap at the same time.
    pub fn is_shared(&self, run: &State) -> bool {
        self.pot(run).is_some_and(|pot| pot.account.sharers > 1 || self.attempts.is_some())
    }

    /// What this run may still spend: its share of what is left. `None` is no limit.
    pub fn allowance(&self, run: &State) -> Option<f64> {
        let Cap { cap, account } = self.pot(run)?;
        let left = cap - account.ledger().spent;
        Some(left / f64::from(account.sharers))
    }

    /// The run's allowance, less whatever of it other turns have been promised.
    ///
    /// An attempt waits for money that is only promised, since it may come back. A queue's next bug will get that.
    pub async fn set_aside(&self, run: &State, stop: &Stop) -> Result<Option<Share>, Halt> {
        loop {
            let Some(pot) = self.pot(run) else { return Ok(None) };
            if let Some(share) = pot.take_share() {
                return Ok(Some(share));
            }
            self.check(run)?;
            if self.attempts.is_none() {
                return Err(self.out_of_money(run));
            }
            tokio::select! {
                halt = stop.wait() => return Err(halt),
                () = tokio::time::sleep(Duration::from_millis(100)) => {}
            }
        }
    }

    pub fn check(&self, run: &State) -> Result<(), Halt> {
        match self.allowance(run) {
            Some(left) if left < NEGLIGIBLE => Err(self.out_of_money(run)),
            _ => Ok(()),
        }
    }

    pub fn out_of_money(&self, run: &State) -> Halt {
        let amount = match self.pot(run) {
            Some(pot) => format!(" of {}", Dollars(pot.cap)),
            None => String::new(),
        };
        Halt(Ending::cost_limit(format!("the cost cap{amount} was reached; use --max-cost to raise it")))
    }

    fn pot(&self, run: &State) -> Option<Cap> {
        let (cap, mut account) = match (self.cap, &self.attempts) {
            (Some(cap), _) => (cap, self.all_spending.clone()),
            (None, Some(attempts)) => (run.default_cap()?.0, attempts.billed.clone()),
            (None, None) => (run.default_cap()?.0, Account::new(1, run.billed_usd)),
        };
        if let Some(attempts) = &self.attempts {
            account.sharers *= attempts.at_work.load(Ordering::SeqCst).max(1);
        }
        Some(Cap { cap, account })
    }
}

impl Cap {
    /// `None` if all that is left has been promised.
    fn take_share(&self) -> Option<Share> {
        let mut ledger = self.account.ledger();
        let left = self.cap - ledger.spent;
        let dollars = (left / f64::from(self.account.sharers)).min(left - ledger.set_aside);
        if dollars < NEGLIGIBLE {
            return None;
        }
        ledger.set_aside += dollars;
        Some(Share { dollars, account: self.account.clone() })
    }
}
