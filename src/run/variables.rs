//! The environment variables that tell agents and commands which run they are part of.

use crate::model::header::Header;
use crate::model::review::AgentRole;

/// Set for everything that a run starts, so that daveloop never starts itself.
pub const RUN_VARIABLE: &str = "DAVELOOP_RUN";

/// The variables for every command of a run. Parallel attempts can use `DAVELOOP_ATTEMPT` to choose separate ports and
/// databases.
pub fn for_commands(run: &Header) -> Vec<(&'static str, String)> {
    vec![(RUN_VARIABLE, run.id.whole_run().to_string()), ("DAVELOOP_ATTEMPT", run.attempt_number().to_string())]
}

pub fn for_agent(run: &Header, role: AgentRole) -> Vec<(&'static str, String)> {
    let mut variables = for_commands(run);
    variables.push(("DAVELOOP_ROLE", role.to_string()));
    variables
}
