//! `--max-cost`, shared by all the runs of a queue or a benchmark.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::model::outcome::{Ending, Halt};
use crate::model::settings::Settings;
use crate::model::state::State;
use crate::model::units::Dollars;

/// Sums of costs are not exact, so less than this many dollars is nothing.
const NEGLIGIBLE: f64 = 1e-9;

#[derive(Clone)]
pub struct Budget {
    cap: Option<f64>,
    /// How many runs spend at the same time.
    sharers: u32,
    ledger: Arc<Mutex<Ledger>>,
}

#[derive(Default)]
struct Ledger {
    spent: f64,
    /// What turns that are under way may still spend.
    set_aside: f64,
}

/// What one turn may spend. No other turn is offered that money until this is dropped.
pub(super) struct Share {
    budget: Budget,
    dollars: Option<f64>,
}

impl Share {
    /// `None` is no limit.
    pub fn dollars(&self) -> Option<f64> {
        self.dollars
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        if self.budget.cap.is_some() {
            self.budget.ledger().set_aside -= self.dollars.unwrap_or(0.0);
        }
    }
}

impl Budget {
    pub fn new(settings: &Settings, sharers: u32) -> Self {
        Self { cap: settings.cost_cap().map(|cap| cap.0), sharers, ledger: Arc::default() }
    }

    pub fn spend(&self, dollars: f64) {
        self.ledger().spent += dollars;
    }

    pub fn is_spent(&self) -> bool {
        self.left().is_some_and(|left| left < NEGLIGIBLE)
    }

    pub(super) fn is_shared(&self) -> bool {
        self.sharers > 1
    }

    /// What this run may still spend: its share of the user's cap, or else the rest of the default one.
    pub(super) fn allowance(&self, run: &State) -> Option<f64> {
        match self.left() {
            Some(left) => Some(left / f64::from(self.sharers)),
            None => run.default_cap().map(|cap| cap.0 - run.billed_usd),
        }
    }

    /// The run's allowance, less whatever of it other turns have been promised.
    pub(super) fn set_aside(&self, run: &State) -> Result<Share, Halt> {
        let Some(cap) = self.cap else { return Ok(Share { budget: self.clone(), dollars: self.allowance(run) }) };
        let mut ledger = self.ledger();
        let left = cap - ledger.spent;
        let dollars = (left / f64::from(self.sharers)).min(left - ledger.set_aside);
        if dollars < NEGLIGIBLE {
            return Err(self.out_of_money(run));
        }
        ledger.set_aside += dollars;
        Ok(Share { budget: self.clone(), dollars: Some(dollars) })
    }

    pub(super) fn check(&self, run: &State) -> Result<(), Halt> {
        match self.allowance(run) {
            Some(left) if left < NEGLIGIBLE => Err(self.out_of_money(run)),
            _ => Ok(()),
        }
    }

    pub(super) fn out_of_money(&self, run: &State) -> Halt {
        let amount = match self.cap.map(Dollars).or(run.default_cap()) {
            Some(cap) => format!(" of {cap}"),
            None => String::new(),
        };
        Halt(Ending::cost_limit(format!("the cost cap{amount} was reached; --max-cost sets a higher one")))
    }

    fn left(&self) -> Option<f64> {
        Some(self.cap? - self.ledger().spent)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
