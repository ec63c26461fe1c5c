//! `daveloop swebench`

mod args;
mod merge;

use std::path::Path;

use anyhow::{Result, bail, ensure};

pub use self::args::Args;

use self::args::Command;
use super::flags;
use crate::cli::printing;
use crate::flows::swebench::{self, Benchmark, Hub, Results, Selection, Shard, Tasks};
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
use crate::view::{Board, Screen, Stream, Tone};

/// This machine's share of the selected tasks.
struct Workload {
    to_do: Tasks,
    /// The scores that earlier benchmarks left for tasks of the share.
    earlier: Vec<TaskScore>,
    /// How many tasks the share has, done or not.
    total: usize,
}

pub fn run(args: &Args) -> Result<u8> {
    match &args.command {
        Some(Command::Merge { inputs, file, out }) => merge::run(inputs, file.as_deref(), out),
        None => run_benchmark(args),
    }
}

fn run_benchmark(args: &Args) -> Result<u8> {
    let project = Project::locate(Path::new("."))?;
    let settings = settings(args, &project)?;
    check_test_command(args, &project)?;
    let shard = shard(args)?;
    let tasks = selected_tasks(args)?;
    let results = Results::open(&args.out, &tasks.ids())?;
    let Workload { to_do, earlier, total } = workload(args, tasks, shard, &results)?;

    let screen = printing::screen(if args.json { Stream::Stderr } else { Stream::Stdout }, settings.color);
    let in_shard = shard.map(|shard| format!(" in shard {shard}")).unwrap_or_default();
    let heading = format!("{}{in_shard}, {} done already", text::count(total, "task"), total - to_do.count());
    screen.line(&[(Tone::Strong, &heading)]);
    screen.flush();

    Stop::on_signals()?;
    let Count(most_jobs) = args.jobs;
    let jobs = most_jobs.min(to_do.count().try_into()?).max(1);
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
            Stream::Stdout.write((text::json_line(score) + "\n").as_bytes());
        }
    }
    if let Err(Halt(Ending::Interrupted)) = benchmark.stop.check() {
        return Ok(EXIT_INTERRUPTED);
    }
    let all_resolved = scores.len() == total && scores.iter().all(|score| score.resolved);
    Ok(if all_resolved { 0 } else { EXIT_FAILED })
}

fn settings(args: &Args, project: &Project) -> Result<Settings> {
    let defaults = Settings { max_iterations: Count(10), ..Settings::default() };
    let given = flags::settings(&defaults, &project.dir, &project.dir, args)?;
    let mut settings = Settings { check: None, commit: false, branch: false, no_git: false, notify: None, ..given };
    args.review.settle(&mut settings);
    args.attempts.settle(&mut settings);
    // A task's checkout is the benchmark's own, so only attempts need copies. Their winner is graded from its snapshot.
    settings.isolate = settings.attempt_count() > 1;
    ensure!(git_is_installed(), "swebench needs git; install it");
    RunConfig::check_fix(project, settings.clone())?;
    Ok(settings)
}

/// A missing program is no mistake if `--setup` may yet install it, or if it is a path, which is one in the checkout.
fn check_test_command(args: &Args, project: &Project) -> Result<()> {
    if args.setup.is_none()
        && let Some(line) = &args.test_command
        && let Some(program) = lab::missing_program(&CommandLine::Shell(line.clone()), &project.dir)
        && !program.contains('/')
    {
        bail!("--test-command cannot start: {program} not found; correct the command or your PATH");
    }
    Ok(())
}

fn shard(args: &Args) -> Result<Option<Shard>> {
    if args.shard.is_some() {
        return Ok(args.shard);
    }
    let count = args.shards.map(|Count(count)| count as usize);
    Shard::from_scheduler(count, |name| std::env::var(name).ok())
}

fn selected_tasks(args: &Args) -> Result<Tasks> {
    let mut instances = args.instance.clone();
    if let Some(preset) = args.preset {
        instances.push(preset.instance().into());
    }
    let selection = Selection {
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

fn workload(args: &Args, mut tasks: Tasks, shard: Option<Shard>, results: &Results) -> Result<Workload> {
    if let Some(shard) = shard {
        tasks.keep_shard(shard);
    }
    let share = tasks.ids();
    let done = results.done()?;
    tasks
        .skip(|id| done.predicted.contains(id) && !done.scores.get(id).is_some_and(|score| needs_grading(args, score)));
    let earlier = share.iter().filter_map(|id| done.scores.get(id)).cloned().collect();
    Ok(Workload { to_do: tasks, earlier, total: share.len() })
}

fn needs_grading(args: &Args, score: &TaskScore) -> bool {
    let command_has_changed = args.test_command.is_some() && args.test_command != score.test_command;
    args.grade && (!score.graded || command_has_changed)
}

/// A folder is made absolute. Anything else is taken for a URL.
fn repo_base(args: &Args) -> String {
    match files::real_path(Path::new(&args.repo_base)) {
        Ok(folder) => folder.display().to_string(),
        Err(_) => args.repo_base.clone(),
    }
}

fn show_where_results_are(screen: &Screen, args: &Args, results: &Results) {
    let here = printing::here();
    let relative = |path: &Path| path.strip_prefix(&here).unwrap_or(path).display().to_string();
    let report = relative(&results.report_path());
    let command = official_grading_command(args, &relative(&results.predictions_path()), &results.id);
    screen.line(&[(Tone::Plain, &format!("Results are in {report}. For official grading, which needs Docker:"))]);
    screen.line(&[(Tone::Strong, &format!("  {command}"))]);
    screen.flush();
}

fn official_grading_command(args: &Args, predictions: &str, run_id: &str) -> String {
    let dataset = match &args.file {
        Some(file) => file.display().to_string(),
        // The harness needs columns that only the data sets' newer home has.
        None => args.dataset.replace("princeton-nlp/SWE-bench", "SWE-bench/SWE-bench"),
    };
    shell_words::join(["swebench", "eval", &dataset, "--split", &args.split, "-p", predictions, "--run-id", run_id])
}
