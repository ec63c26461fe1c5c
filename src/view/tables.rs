//! Several runs at once: `list`, and the end of a queue.

use super::ending;
use super::paint::fit;
use super::{Screen, Tone};
use crate::model::report::Report;
use crate::model::state::State;
use crate::model::text;

pub fn runs(screen: &Screen, runs: &[State]) {
    let cells = |state: &State| {
        let report = Report::of(state);
        let outcome = match report.proof {
            Some(proof) => format!("{}, {proof}", report.outcome),
            None => report.outcome.to_string(),
        };
        [
            report.id,
            outcome,
            report.iterations.to_string(),
            ending::spend(state).replace("cost not reported", "-"),
            report.title,
        ]
    };
    let heading = ["RUN", "OUTCOME", "ITER", "COST", "TASK"].map(String::from);
    let rows: Vec<_> = runs.iter().map(|state| (ending::headline(state).0, cells(state))).collect();
    let width = |column: usize| {
        rows.iter().map(|row| &row.1).chain([&heading]).map(|cells| cells[column].len()).max().unwrap_or(0) + 2
    };
    let widths = [0, 1, 2, 3].map(width);
    let room = screen.width().map_or(100, |width| width.saturating_sub(widths.iter().sum()).max(12));
    let show = |plain, tone, cells: &[String; 5]| {
        let [id, outcome, iterations, cost] = [0, 1, 2, 3].map(|column| fit(&cells[column], widths[column]));
        screen.line(&[
            (plain, &id),
            (tone, &outcome),
            (plain, &iterations),
            (plain, &cost),
            (plain, &text::clip(&cells[4], room)),
        ]);
    };
    show(Tone::Detail, Tone::Detail, &heading);
    rows.iter().for_each(|(tone, cells)| show(Tone::Plain, *tone, cells));
}
