//! Enforces cost caps. `--max-cost` is shared by all the runs of a queue or a benchmark, and the default cap is shared
//! by one bug's attempts.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::model::outcome::{Ending, Halt};
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::units::Dollars;
use crate::process::Stop;

/// Amounts below this many dollars count as zero, because floating-point sums are not exact.
const NEGLIGIBLE: f64 = 1e-9;

#[derive(Clone)]
pub struct Budget {
    /// The cost cap that the user set, if any.
    cap: Option<f64>,
    /// The spending that counts against `cap`.
    all_spending: Account,
    attempts: Option<AttemptsBudget>,
}

/// The budget state that the attempts of one run share.
#[derive(Clone)]
struct AttemptsBudget {
    running: Arc<AtomicU32>,
    /// The spending that counts against the bug's default cap. A run without attempts keeps this total in its state.
    billed: Account,
}

/// A ledger that `sharers` runs spend from at the same time.
#[derive(Clone)]
struct Account {
    sharers: u32,
    ledger: Arc<Mutex<Ledger>>,
}

struct Ledger {
    spent: f64,
    /// The amount reserved for turns that are still running.
    reserved: f64,
}

/// The cost cap that applies to a run, and the account that counts against it.
struct Cap {
    dollars: f64,
    account: Account,
}

/// The amount that one turn may spend. It stays reserved until the share is dropped.
pub struct Share {
    pub dollars: f64,
    account: Account,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.account.ledger().reserved -= self.dollars;
    }
}

impl Account {
    fn new(sharers: u32, spent: f64) -> Self {
        Self { sharers, ledger: Arc::new(Mutex::new(Ledger { spent, reserved: 0.0 })) }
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

    /// Returns a budget to be shared by `attempts` attempts of one run, which have already been billed `billed`
    /// dollars.
    pub fn among_attempts(&self, attempts: u32, billed: f64) -> Self {
        let attempts = AttemptsBudget { running: Arc::new(AtomicU32::new(attempts)), billed: Account::new(1, billed) };
        Self { attempts: Some(attempts), ..self.clone() }
    }

    /// Releases an ended attempt's share to the other attempts.
    pub fn end_attempt(&self) {
        if let Some(attempts) = &self.attempts {
            attempts.running.fetch_sub(1, Ordering::SeqCst);
        }
    }

    pub fn spend(&self, dollars: f64) {
        self.all_spending.ledger().spent += dollars;
    }

    /// Records spending that no subscription is known to have covered.
    pub fn bill(&self, dollars: f64) {
        if let Some(attempts) = &self.attempts {
            attempts.billed.ledger().spent += dollars;
        }
    }

    pub fn is_spent(&self) -> bool {
        self.cap.is_some_and(|cap| cap - self.all_spending.ledger().spent < NEGLIGIBLE)
    }

    /// Whether other runs may spend under the same cost cap at the same time.
    pub fn is_shared(&self, run: &State) -> bool {
        self.applicable_cap(run).is_some_and(|cap| cap.account.sharers > 1 || self.attempts.is_some())
    }

    /// The amount that this run may still spend, which is its share of what is left. `None` means no limit.
    pub fn allowance(&self, run: &State) -> Option<f64> {
        let Cap { dollars: cap, account } = self.applicable_cap(run)?;
        let left = cap - account.ledger().spent;
        Some(left / f64::from(account.sharers))
    }

    /// Reserves the run's allowance for one turn, or as much of it as other turns have not reserved.
    ///
    /// If everything left is reserved, an attempt waits, because the other turns may not spend it all. A run in a queue
    /// ends instead, and any unspent money goes to the queue's next bug.
    pub async fn reserve(&self, run: &State, stop: &Stop) -> Result<Option<Share>, Halt> {
        loop {
            let Some(cap) = self.applicable_cap(run) else { return Ok(None) };
            if let Some(share) = cap.take_share() {
                return Ok(Some(share));
            }
            self.check(run)?;
            if self.attempts.is_none() {
                return Err(self.cap_reached(run));
            }
            tokio::select! {
                halt = stop.wait() => return Err(halt),
                () = tokio::time::sleep(Duration::from_millis(100)) => {}
            }
        }
    }

    pub fn check(&self, run: &State) -> Result<(), Halt> {
        match self.allowance(run) {
            Some(left) if left < NEGLIGIBLE => Err(self.cap_reached(run)),
            _ => Ok(()),
        }
    }

    pub fn cap_reached(&self, run: &State) -> Halt {
        let amount = match self.applicable_cap(run) {
            Some(cap) => format!(" of {}", Dollars(cap.dollars)),
            None => String::new(),
        };
        let mut reason = format!("the cost cap{amount} was reached");
        if run.estimated_usd > 0.0 {
            reason +=
                &format!(", counting an estimate of {} for turns that reported no cost", Dollars(run.estimated_usd));
        }
        Halt(Ending::cost_limit(format!("{reason}; use --max-cost to raise it")))
    }

    fn applicable_cap(&self, run: &State) -> Option<Cap> {
        let (cap, mut account) = match (self.cap, &self.attempts) {
            (Some(cap), _) => (cap, self.all_spending.clone()),
            (None, Some(attempts)) => (run.default_cap()?.0, attempts.billed.clone()),
            (None, None) => (run.default_cap()?.0, Account::new(1, run.billed_usd)),
        };
        if let Some(attempts) = &self.attempts {
            account.sharers *= attempts.running.load(Ordering::SeqCst).max(1);
        }
        Some(Cap { dollars: cap, account })
    }
}

impl Cap {
    /// Reserves one sharer's part of what is left. `None` if all of it is already reserved.
    fn take_share(&self) -> Option<Share> {
        let mut ledger = self.account.ledger();
        let left = self.dollars - ledger.spent;
        let dollars = (left / f64::from(self.account.sharers)).min(left - ledger.reserved);
        if dollars < NEGLIGIBLE {
            return None;
        }
        ledger.reserved += dollars;
        Some(Share { dollars, account: self.account.clone() })
    }
}
