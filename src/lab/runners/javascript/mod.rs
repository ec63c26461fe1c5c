//! The runners for JavaScript and TypeScript.

mod jest;
mod node;
mod node_spec;
mod tap;

use anyhow::Result;

pub use self::node::is_script_path;
use super::project::Project;
use super::setup::Setup;
use super::table::Runner;

pub const RUNNERS: &[Runner] = &[
    Runner { detect: |project| Vec::from_iter(test_script(project)), switch_on: load_hook, ..Runner::named("npm") },
    Runner { commands: &["jest"], always_reports: true, read_report: jest::read, ..Runner::named("jest") },
    Runner { commands: &["vitest"], always_reports: true, ..Runner::named("vitest") },
    Runner {
        commands: &["node --test"],
        always_reports: true,
        read_output: Some(|| Box::new(node_spec::NodeSpec::default())),
        ..Runner::named("node")
    },
    Runner { read_output: Some(|| Box::new(tap::Tap::default())), ..Runner::named("tap") },
];

fn load_hook(setup: &mut Setup) -> Result<()> {
    if setup.mentions(&["jest", "vitest", "npm", "npx", "yarn", "pnpm"]) || setup.is_below("package.json") {
        setup.reports("jest")?;
        setup.reports("vitest")?;
        let hook = setup.write_helper("report.cjs", include_str!("report.cjs"))?;
        setup.add_options("NODE_OPTIONS", &format!("--require {}", serde_json::to_string(&hook)?));
    }
    Ok(())
}

fn test_script(project: &Project) -> Option<String> {
    let package: serde_json::Value = serde_json::from_str(&project.read("package.json")).ok()?;
    let script = package["scripts"]["test"].as_str()?;
    // `npm init` writes a script that only says this, and fails.
    if script.contains("no test specified") {
        return None;
    }
    let manager = if project.has("pnpm-lock.yaml") && project.is_installed("pnpm") {
        "pnpm"
    } else if project.has("yarn.lock") && project.is_installed("yarn") {
        "yarn"
    } else {
        "npm"
    };
    Some(format!("{manager} test"))
}

#[cfg(test)]
mod tests {
    use crate::lab::runners::testing::{EVERYTHING, NOTHING, suites_of};

    #[test]
    fn the_test_script_is_run_by_the_projects_package_manager() {
        let package = r#"package.json={"scripts": {"test": "jest"}}"#;
        assert_eq!(suites_of(&[package], EVERYTHING), ["npm test"]);
        assert_eq!(suites_of(&[package, "pnpm-lock.yaml", "yarn.lock"], EVERYTHING), ["pnpm test"]);
        assert_eq!(suites_of(&[package, "yarn.lock"], EVERYTHING), ["yarn test"]);
        assert_eq!(suites_of(&[package, "yarn.lock"], NOTHING), ["npm test"]);
    }
}
