//! Makes the runners that a command starts shuffle their tests.

use anyhow::Result;

use super::python;
use super::setup::RunnerSetup;
use super::table::runners;

pub fn shuffle_tests(setup: &mut RunnerSetup, seed: u32) -> Result<()> {
    let started = runners().filter(|runner| setup.starts_any(runner.commands));
    let shuffles: Vec<_> = started.filter_map(|runner| runner.shuffle).collect();
    if shuffles.is_empty() {
        // The hooks for Python also reach a runner that the command does not name, as in `python tests.py`.
        return python::shuffle(setup, seed);
    }
    for shuffle in shuffles {
        shuffle(setup, seed)?;
    }
    Ok(())
}
