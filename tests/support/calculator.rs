//! The project that most tests work on: a shell function in `calc.sh` that should add, and subtracts.

pub const BUG: &str = "add subtracts its arguments";
pub const BROKEN: &str = "add() { echo $(($1 - $2)); }\n";
pub const FIXED: &str = "add() { echo $(($1 + $2)); }\n";
/// The text of `check.sh`. It says what it got, and passes once `calc.sh` is fixed.
pub const PROBE: &str = ". ./calc.sh; echo \"add gave $(add 2 3)\"; [ \"$(add 2 3)\" = 5 ]\n";
pub const CHECK: [&str; 2] = ["--check", "sh check.sh"];
