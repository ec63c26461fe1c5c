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
use super::picking::{any_of, titles};
use super::runner::TestRunner;
use super::setup::{OBSERVATIONS, RunnerSetup};

pub const RUNNERS: &[TestRunner] = &[
    TestRunner {
        detect: detect::package_suites,
        detect_fallback: detect::wrapping_script,
        configure: load_hook,
        fix_order: |setup| setup.set_variable("TESTS_IN_FIXED_ORDER", "1"),
        ..TestRunner::named("npm")
    },
    TestRunner {
        commands: &["jest"],
        always_reports: true,
        pick: Some(pick_through_hook),
        shuffle: Some(shuffle_through_hook),
        read_report: jest::read,
        read_output: Some(|| Box::new(jest_output::Jest::default())),
        ..TestRunner::named("jest")
    },
    // react-scripts starts jest in a way that the hook cannot intercept.
    TestRunner { commands: &["react-scripts test"], ..TestRunner::named("react-scripts") },
    TestRunner {
        commands: &["vitest"],
        always_reports: true,
        pick: Some(pick_through_hook),
        shuffle: Some(shuffle_through_hook),
        read_report: junit::read_each_case,
        read_output: Some(|| Box::new(vitest_output::Vitest)),
        ..TestRunner::named("vitest")
    },
    TestRunner {
        commands: &["mocha", "_mocha", "ts-mocha"],
        pick: Some(pick_through_hook),
        read_report: hook_report::read,
        read_output: Some(|| Box::new(mocha_output::Mocha::default())),
        ..TestRunner::named("mocha")
    },
    TestRunner {
        commands: &["playwright test"],
        detect_fallback: detect::playwright,
        read_report: hook_report::read,
        ..TestRunner::named("playwright")
    },
    TestRunner {
        commands: &["node --test"],
        always_reports: true,
        read_output: Some(|| Box::new(node_spec::NodeSpec::default())),
        ..TestRunner::named("node")
    },
    // The hook makes ava print TAP.
    TestRunner { commands: &["ava"], ..TestRunner::named("ava") },
    TestRunner {
        commands: &["tap", "tape", "bats"],
        read_output: Some(|| Box::new(tap::Tap::default())),
        ..TestRunner::named("tap")
    },
    TestRunner {
        commands: &["bun test"],
        detect: detect::bun,
        read_output: Some(|| Box::new(bun::Bun::default())),
        ..TestRunner::named("bun")
    },
    TestRunner {
        commands: &["deno test", "deno task test"],
        detect: detect::deno,
        read_output: Some(|| Box::new(deno::Deno::default())),
        ..TestRunner::named("deno")
    },
];

/// Makes Node preload the hook, `report.cjs`, which gets reports from the runners.
fn load_hook(setup: &mut RunnerSetup) -> Result<()> {
    let programs = ["jest", "vitest", "mocha", "ava", "tap", "playwright", "npm", "npx", "yarn", "pnpm"];
    if !(setup.mentions(&programs) || setup.is_below("package.json")) {
        return Ok(());
    }
    for runner in ["jest", "vitest", "mocha", "playwright"] {
        setup.report_folder(runner)?;
    }
    let hook = setup.write_helper("report.cjs", include_str!("report.cjs"))?;
    setup.add_options("NODE_OPTIONS", &format!("--require {}", serde_json::to_string(&hook)?));
    // Playwright adds this reporter to the project's own.
    setup.set_default_variable("PW_TEST_REPORTER", &hook.to_string_lossy());
    setup.set_default_variable("TAP_REPORTER", "tap");
    Ok(())
}

/// Makes every Node that the command starts answer some of its I/O late.
pub fn delay_node(setup: &mut RunnerSetup) -> Result<()> {
    let hook = setup.write_helper("delays.cjs", include_str!("delays.cjs"))?;
    setup.prepend_to_variable("NODE_OPTIONS", &format!("--require {}", serde_json::to_string(&hook)?), " ");
    Ok(())
}

/// Loads the hook for delays, but has it only report that it could be loaded.
pub fn report_use_of_node(setup: &mut RunnerSetup) -> Result<()> {
    setup.report_folder(OBSERVATIONS)?;
    setup.set_variable("ONLY_REPORT_NODE", "1");
    delay_node(setup)
}

fn shuffle_through_hook(setup: &mut RunnerSetup, seed: u32) -> Result<()> {
    setup.set_variable("TESTS_SHUFFLE_SEED", &seed.to_string());
    Ok(())
}

/// The hook passes this pattern to the runner, however deep in a package's scripts that is started.
fn pick_through_hook(setup: &mut RunnerSetup, tests: &[String]) {
    setup.set_variable("PICKED_TESTS_PATTERN", &any_of(titles(tests)));
}
