//! The same program under the Python tool's second name. A wheel cannot hold a link, so it holds this.

fn main() -> std::process::ExitCode {
    daveloop::main()
}
