//! Loads the hooks in `hooks/` into every Python that a command starts, and tells them what to do.

use anyhow::Result;

use crate::lab::runners::setup::{OBSERVATIONS, RunnerSetup};

macro_rules! modules {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("hooks/", $name)))),*]
    };
}

const MODULES: [(&str, &str); 9] = modules!(
    "sitecustomize.py",
    "daveloop_calls.py",
    "daveloop_coverage.py",
    "daveloop_pytest.py",
    "daveloop_session.py",
    "daveloop_start.py",
    "daveloop_task.py",
    "daveloop_threads.py",
    "daveloop_unittest.py"
);
const FOLDER: &str = "python-hooks";

pub enum PythonTask<'a> {
    /// Only report whether Python, its threads and its test runners are used.
    ReportRuntimes,
    /// Delay threads, with `short` or `long` sleeps.
    Delay(&'a str),
    /// Run the tests `as_written`, `reversed`, or shuffled with a seed.
    Reorder(&'a str),
    /// Run only the tests with these ids, in this order.
    RunListed(&'a [String]),
    /// Record coverage by test. Only the test functions with these names count when they fail.
    Cover(Vec<&'a str>),
}

pub fn load(setup: &mut RunnerSetup, task: PythonTask) -> Result<()> {
    let text = match task {
        PythonTask::ReportRuntimes => "runtimes".into(),
        PythonTask::Delay(strength) => format!("delays\n{strength}"),
        PythonTask::Reorder(order) => format!("order\n{order}"),
        PythonTask::RunListed(tests) => format!("listed\n{}", tests.join("\n")),
        PythonTask::Cover(names) => format!("coverage\n{}", names.join("\n")),
    };
    setup.report_folder(OBSERVATIONS)?;
    let folder = setup.report_folder(FOLDER)?;
    for (name, contents) in MODULES.into_iter().chain([("task.txt", text.as_str())]) {
        setup.write_helper(&format!("{FOLDER}/{name}"), contents)?;
    }
    setup.prepend_to_variable("PYTHONPATH", &folder.to_string_lossy(), if cfg!(windows) { ";" } else { ":" });
    Ok(())
}
