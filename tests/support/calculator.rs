//! The project that most tests work on: a shell function in `calc.sh` that should add, and subtracts.

use std::net::TcpListener;

use super::lab::scripted_agent;

pub const BUG: &str = "add subtracts its arguments";
pub const BROKEN: &str = "add() { echo $(($1 - $2)); }\n";
pub const FIXED: &str = "add() { echo $(($1 + $2)); }\n";
/// It passes `check.sh`, and is wrong for every other sum.
pub const SPECIAL_CASED: &str = "add() { [ $1 = 2 ] && echo 5 || echo $(($1 - $2)); }\n";
/// A script that tells [`SPECIAL_CASED`] from [`FIXED`].
pub const OTHER_SUM: &str = ". ./calc.sh; echo \"seven and one gave $(add 7 1)\"; [ \"$(add 7 1)\" = 8 ]\n";
/// The text of `check.sh`. It says what it got, and passes once `calc.sh` is fixed.
pub const PROBE: &str = ". ./calc.sh; echo \"add gave $(add 2 3)\"; [ \"$(add 2 3)\" = 5 ]\n";
pub const CHECK: [&str; 2] = ["--check", "sh check.sh"];

/// The port is free again by the time it is returned.
pub fn free_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string()
}

/// A server that reads `calc.sh` once, as it starts, and tells each caller what `add 2 3` was then.
pub fn sum_server(port: &str) -> String {
    format!(". ./calc.sh; sleep 0.2; exec {} serve {port} \"$(add 2 3)\"", scripted_agent().display())
}

/// A check that prints that server's answer, and passes if it is right.
pub fn ask_server(port: &str) -> String {
    format!("exec 3<> /dev/tcp/127.0.0.1/{port}; echo >&3; sum=$(tail -n 1 <&3); echo \"$sum\"; [ \"$sum\" = 5 ]")
}
