//! The runners for JavaScript and TypeScript.

mod bun;
mod deno;
mod detect;
mod hook_report;
mod jest;
mod jest_output;
mod mocha_output;
mod node_spec;
mod tap;
mod vitest_output;
mod workspaces;

use anyhow::Result;

use super::junit;
use super::runner::Runner;
use super::setup::Setup;

pub const RUNNERS: &[Runner] = &[
    Runner {
        detect: detect::package_suites,
        last_resort: detect::wrapping_script,
        switch_on: load_hook,
        ..Runner::named("npm")
    },
    Runner {
        commands: &["jest"],
        always_reports: true,
        read_report: jest::read,
        read_output: Some(|| Box::new(jest_output::Jest::default())),
        ..Runner::named("jest")
    },
    // It starts jest, out of the hook's reach.
    Runner { commands: &["react-scripts test"], ..Runner::named("react-scripts") },
    Runner {
        commands: &["vitest"],
        always_reports: true,
        read_report: junit::read_each_case,
        read_output: Some(|| Box::new(vitest_output::Vitest)),
        ..Runner::named("vitest")
    },
    Runner {
        commands: &["mocha", "_mocha", "ts-mocha"],
        read_report: hook_report::read,
        read_output: Some(|| Box::new(mocha_output::Mocha::default())),
        ..Runner::named("mocha")
    },
    Runner {
        commands: &["playwright test"],
        last_resort: detect::playwright,
        read_report: hook_report::read,
        ..Runner::named("playwright")
    },
    Runner {
        commands: &["node --test"],
        always_reports: true,
        read_output: Some(|| Box::new(node_spec::NodeSpec::default())),
        ..Runner::named("node")
    },
    // The hook has it print TAP.
    Runner { commands: &["ava"], ..Runner::named("ava") },
    Runner {
        commands: &["tap", "tape", "bats"],
        read_output: Some(|| Box::new(tap::Tap::default())),
        ..Runner::named("tap")
    },
    Runner {
        commands: &["bun test"],
        detect: detect::bun,
        read_output: Some(|| Box::new(bun::Bun::default())),
        ..Runner::named("bun")
    },
    Runner {
        commands: &["deno test", "deno task test"],
        detect: detect::deno,
        read_output: Some(|| Box::new(deno::Deno::default())),
        ..Runner::named("deno")
    },
];

fn load_hook(setup: &mut Setup) -> Result<()> {
    let programs = ["jest", "vitest", "mocha", "ava", "tap", "playwright", "npm", "npx", "yarn", "pnpm"];
    if !(setup.mentions(&programs) || setup.is_below("package.json")) {
        return Ok(());
    }
    for runner in ["jest", "vitest", "mocha", "playwright"] {
        setup.reports(runner)?;
    }
    let hook = setup.write_helper("report.cjs", include_str!("report.cjs"))?;
    setup.add_options("NODE_OPTIONS", &format!("--require {}", serde_json::to_string(&hook)?));
    // Playwright adds this reporter to the project's own.
    setup.suggest_variable("PW_TEST_REPORTER", &hook.to_string_lossy());
    setup.suggest_variable("TAP_REPORTER", "tap");
    Ok(())
}
