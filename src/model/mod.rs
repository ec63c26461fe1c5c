//! The types that all other layers share. Nothing here does I/O.

pub mod agent_choice;
pub mod agent_message;
pub mod attempts;
pub mod bench;
pub mod bisection;
pub mod change_summary;
pub mod claim;
pub mod debug_logging;
pub mod event;
pub mod evidence;
pub mod experiment;
pub mod failures;
pub mod flow;
pub mod github;
pub mod header;
pub mod ids;
pub mod isolation;
pub mod local_paths;
pub mod observation;
pub mod outcome;
pub mod place;
pub mod provocation;
pub mod ready;
pub mod report;
pub mod results;
pub mod review;
pub mod sample;
pub mod secrets;
pub mod settings;
pub mod snapshot;
pub mod state;
pub mod suspects;
pub mod sweep;
pub mod text;
pub mod trial;
pub mod turn;
pub mod units;

/// Property tests use one fixed seed, so that a failure is the same on every machine.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0xDA7E),
        failure_persistence: None,
        ..Default::default()
    }
}
