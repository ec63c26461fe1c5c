//! Asks the hooks to observe a command, and reads what they have seen.

use std::fs;

use anyhow::Result;

use super::runner::CoverageByTest;
use super::setup::{OBSERVATIONS, RunnerSetup};
use super::table::runners;
use super::{javascript, python};
use crate::model::experiment::Observe;
use crate::model::observation::Observation;
use crate::store::files;

pub fn request(setup: &mut RunnerSetup, observe: &Observe) -> Result<()> {
    match observe {
        Observe::Nothing => Ok(()),
        Observe::Runtimes => {
            python::load_hooks(setup, python::PythonTask::ReportRuntimes)?;
            javascript::report_use_of_node(setup)
        }
        Observe::Coverage(tests) => {
            for coverage in coverage_of(setup) {
                (coverage.request)(setup, tests)?;
            }
            Ok(())
        }
    }
}

/// Reads the observations of a command that has ended. The hook for an order of tests always writes some.
pub fn read(setup: &RunnerSetup, observe: &Observe) -> Vec<Observation> {
    let mut observations = Vec::new();
    for file in files::entries_in(&setup.folder().join(OBSERVATIONS)) {
        let text = fs::read_to_string(file.path()).unwrap_or_default();
        // A process that is killed may leave half a line.
        observations.extend(text.lines().filter_map(|line| serde_json::from_str::<Observation>(line).ok()));
    }
    if let Observe::Coverage(tests) = observe {
        for read in coverage_of(setup).iter().filter_map(|coverage| coverage.read) {
            observations.extend(read(setup, tests));
        }
    }
    observations
}

fn coverage_of(setup: &RunnerSetup) -> Vec<&'static CoverageByTest> {
    runners().filter(|runner| setup.starts_any(runner.commands)).filter_map(|runner| runner.coverage.as_ref()).collect()
}
