//! `daveloop swebench`

mod args;
mod merge;

use std::path::Path;

use anyhow::{Result, bail, ensure};

pub use self::args::SwebenchArgs;

use self::args::SwebenchCommand;
use super::flags;
use crate::cli::printing;
use crate::flows::swebench::{self, Benchmark, Hub, ResultsFolder, Shard, TaskSelection, Tasks};
use crate::lab;
use crate::model::bench::TaskScore;
use crate::model::outcome::{EXIT_FAILED, EXIT_INTERRUPTED, Ending, Halt};
use crate::model::settings::{CommandLine, Settings};
use crate::model::text;
use crate::model::units::{Count, Span};
use crate::process::Stop;
use crate::run::budget::Budget;
use crate::run::config::RunConfig;
use crate::run::project::Project;
use crate::snapshots::git_is_installed;
use crate::store::files;
use crate::view::{Board, PrintTarget, Screen, Tone};

/// The selected tasks that belong to this shard.
struct Workload {
    to_do: Tasks,
    /// The scores of this shard's tasks from earlier benchmark runs.
    earlier: Vec<TaskScore>,
    /// The number of tasks in the shard, including finished ones.
    total: usize,
}

pub fn run(args: &SwebenchArgs) -> Result<u8> {
    match &args.command {
        Some(SwebenchCommand::Merge { inputs, file, out }) => merge::run(inputs, file.as_deref(), out),
        None => run_benchmark(args),
    }
}

fn run_benchmark(args: &SwebenchArgs) -> Result<u8> {
    let project = Project::locate(Path::new("."))?;
    let settings = settings(args, &project)?;
    check_test_command(args, &project)?;
    let shard = shard(args)?;
    let tasks = selected_tasks(args)?;
    let results = ResultsFolder::open(&args.out, &tasks.ids())?;
    let Workload { to_do, earlier, total } = workload(args, tasks, shard, &results)?;

    let screen = printing::screen(if args.json { PrintTarget::Stderr } else { PrintTarget::Stdout }, settings.color);
    let in_shard = shard.map(|shard| format!(" in shard {shard}")).unwrap_or_default();
    let heading = format!("{}{in_shard}, {} done already", text::count(total, "task"), total - to_do.count());
    screen.line(&[(Tone::Strong, &heading)]);
    screen.flush();

    Stop::on_signals()?;
    let Count(max_jobs) = args.jobs;
    let jobs = max_jobs.min(to_do.count().try_into()?).max(1);
    let benchmark = Benchmark {
        repo_base: repo_base(args),
        work_dir: project.dir.join("swebench_work"),
        setup: args.setup.clone(),
        grade: args.grade,
        test_command: args.test_command.clone(),
        keep_repos: args.keep_repos,
        jobs,
        results,
        stop: Stop::after(settings.max_time.map(|Span(duration)| duration)),
        budget: Budget::new(&settings, jobs),
        settings,
    };
    let board = Board::new(screen.clone(), to_do.count());
    let scores = swebench::run(&benchmark, to_do, earlier, &board)?;

    Board::totals(&screen, &scores);
    show_where_results_are(&screen, args, &benchmark.results);
    if args.json {
        for score in &scores {
            PrintTarget::Stdout.write((text::json_line(score) + "\n").as_bytes());
        }
    }
    if let Err(Halt(Ending::Interrupted)) = benchmark.stop.check() {
        return Ok(EXIT_INTERRUPTED);
    }
    let all_resolved = scores.len() == total && scores.iter().all(|score| score.resolved);
    Ok(if all_resolved { 0 } else { EXIT_FAILED })
}

fn settings(args: &SwebenchArgs, project: &Project) -> Result<Settings> {
    let defaults = Settings { max_iterations: Count(10), ..Settings::default() };
    let given = flags::settings(&defaults, &project.dir, &project.dir, args)?;
    let mut settings = Settings { check: None, commit: false, branch: false, no_git: false, notify: None, ..given };
    args.review.apply_to(&mut settings);
    args.attempts.apply_to(&mut settings);
    // The benchmark owns each task's checkout, so only attempts need copies. The winner is graded from its snapshot.
    settings.isolate = settings.attempt_count() > 1;
    ensure!(git_is_installed(), "swebench needs git; install it");
    RunConfig::check_fix(project, settings.clone())?;
    Ok(settings)
}

/// Fails if the program of `--test-command` is missing, unless `--setup` may install it or it is a path, which refers
/// to the task's checkout.
fn check_test_command(args: &SwebenchArgs, project: &Project) -> Result<()> {
    if args.setup.is_none()
        && let Some(line) = &args.test_command
        && let Some(program) = lab::missing_program(&CommandLine::Shell(line.clone()), &project.dir)
        && !program.contains('/')
    {
        bail!("--test-command cannot start: {program} not found; correct the command or your PATH");
    }
    Ok(())
}

fn shard(args: &SwebenchArgs) -> Result<Option<Shard>> {
    if args.shard.is_some() {
        return Ok(args.shard);
    }
    let count = args.shards.map(|Count(count)| count as usize);
    Shard::from_scheduler(count, |name| std::env::var(name).ok())
}

fn selected_tasks(args: &SwebenchArgs) -> Result<Tasks> {
    let mut instances = args.instance.clone();
    if let Some(preset) = args.preset {
        instances.push(preset.instance().into());
    }
    let selection = TaskSelection {
        instances,
        start_from: args.start_from,
        limit: args.limit.map(|Count(limit)| limit as usize),
        for_grading: args.grade,
    };
    let file = match &args.file {
        Some(file) => file.clone(),
        None => Hub {
            server: &args.datasets_url,
            dataset: &args.dataset,
            config: args.config.as_deref(),
            split: &args.split,
        }
        .fetch()?,
    };
    Tasks::read(&file, &selection)
}

fn workload(args: &SwebenchArgs, mut tasks: Tasks, shard: Option<Shard>, results: &ResultsFolder) -> Result<Workload> {
    if let Some(shard) = shard {
        tasks.keep_shard(shard);
    }
    let ids = tasks.ids();
    let done = results.done()?;
    tasks
        .skip(|id| done.predicted.contains(id) && !done.scores.get(id).is_some_and(|score| needs_grading(args, score)));
    let earlier = ids.iter().filter_map(|id| done.scores.get(id)).cloned().collect();
    Ok(Workload { to_do: tasks, earlier, total: ids.len() })
}

fn needs_grading(args: &SwebenchArgs, score: &TaskScore) -> bool {
    let command_has_changed = args.test_command.is_some() && args.test_command != score.test_command;
    args.grade && (!score.graded || command_has_changed)
}

/// The value of `--repo-base`: an absolute path if it exists on disk, and otherwise unchanged, as a URL.
fn repo_base(args: &SwebenchArgs) -> String {
    match files::real_path(Path::new(&args.repo_base)) {
        Ok(folder) => folder.display().to_string(),
        Err(_) => args.repo_base.clone(),
    }
}

fn show_where_results_are(screen: &Screen, args: &SwebenchArgs, results: &ResultsFolder) {
    let here = printing::here();
    let relative = |path: &Path| path.strip_prefix(&here).unwrap_or(path).display().to_string();
    let report = relative(&results.report_path());
    let command = official_grading_command(args, &relative(&results.predictions_path()), &results.id);
    screen.line(&[(Tone::Plain, &format!("Results are in {report}. For official grading, which needs Docker:"))]);
    screen.line(&[(Tone::Strong, &format!("  {command}"))]);
    screen.flush();
}

fn official_grading_command(args: &SwebenchArgs, predictions: &str, run_id: &str) -> String {
    let dataset = match &args.file {
        Some(file) => file.display().to_string(),
        // The harness needs columns that only the data sets under `SWE-bench/` have.
        None => args.dataset.replace("princeton-nlp/SWE-bench", "SWE-bench/SWE-bench"),
    };
    shell_words::join(["swebench", "eval", &dataset, "--split", &args.split, "-p", predictions, "--run-id", run_id])
}
