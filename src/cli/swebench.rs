//! `daveloop swebench`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use super::{console, flags};
use crate::agent::Access;
use crate::flows::swebench::{Benchmark, DEFAULT_SERVER, Hub, Results, Selection, Shard, Tasks, merge};
use crate::flows::{Budget, Order, Project};
use crate::lab;
use crate::model::bench::TaskScore;
use crate::model::outcome::{EXIT_FAILED, EXIT_INTERRUPTED, Ending};
use crate::model::settings::{Color, CommandLine, Context, Settings};
use crate::model::text;
use crate::model::units::Count;
use crate::process::Stop;
use crate::snapshots::git_is_installed;
use crate::store::files;
use crate::view::{Board, Stream, Tone};

#[derive(clap::Args, Serialize)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    #[serde(skip)]
    command: Option<Command>,
    /// Tasks in a JSON or JSONL file, instead of a data set
    #[arg(short, long)]
    #[serde(skip)]
    file: Option<PathBuf>,
    /// A Hugging Face data set
    #[arg(short, long, value_name = "NAME", default_value = "princeton-nlp/SWE-bench_Lite")]
    dataset: String,
    /// Its split
    #[arg(long, value_name = "NAME", default_value = "test")]
    split: String,
    /// The server that has its rows
    #[arg(long, value_name = "URL", env = "DAVELOOP_DATASETS_URL", default_value = DEFAULT_SERVER, hide_default_value = true)]
    datasets_url: String,
    /// Only this task; may be repeated
    #[arg(long, value_name = "ID")]
    instance: Vec<String>,
    /// Only one well-known task of this project
    #[arg(long, value_name = "NAME")]
    #[serde(skip)]
    preset: Option<Preset>,
    /// At most this many tasks
    #[arg(short, long, value_name = "N")]
    limit: Option<Count>,
    /// Skip this many tasks first
    #[arg(short, long, value_name = "N", default_value_t = 0)]
    start_from: usize,
    /// Only this share of the tasks [default: from a Slurm array or an Indexed Job]
    #[arg(long, value_name = "I/N", conflicts_with = "shards")]
    #[serde(skip)]
    shard: Option<Shard>,
    /// How many shards there are, where the scheduler gives only the index
    #[arg(long, value_name = "N")]
    shards: Option<Count>,
    /// Tasks to run side by side
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: Count,
    /// Take repositories from BASE/OWNER/NAME, a URL or a folder
    #[arg(long, value_name = "BASE", default_value = "https://github.com")]
    repo_base: String,
    /// Prepares each checkout before the agent starts
    #[arg(long, value_name = "CMD")]
    setup: Option<String>,
    /// Afterwards, apply each task's hidden tests and let them decide
    #[arg(long)]
    grade: bool,
    /// Runs the hidden tests [default: the suite]
    #[arg(long, value_name = "CMD", requires = "grade")]
    test_command: Option<String>,
    /// Leave the checkouts in swebench_work/
    #[arg(long)]
    keep_repos: bool,
    /// The results folder
    #[arg(short, long, value_name = "DIR", default_value = "swebench_results")]
    #[serde(skip)]
    out: PathBuf,
    /// Print a line of JSON for each task at the end, and the rest on stderr
    #[arg(long)]
    json: bool,
    /// When to use colour [default: auto]
    #[arg(long, value_name = "WHEN")]
    color: Option<Color>,
    /// Most turns of the agent for each task [default: 10]
    #[arg(short, long, value_name = "N", allow_negative_numbers = true, help_heading = "Limits")]
    max_iterations: Option<Count>,
    #[command(flatten)]
    #[serde(flatten)]
    limits: flags::Limits,
    #[command(flatten)]
    #[serde(flatten)]
    proof: flags::Proof,
    #[command(flatten)]
    #[serde(flatten)]
    agent: flags::Agent,
    /// Keep one conversation for each task, or start each turn afresh [default: resume]
    #[arg(long, value_name = "HOW", help_heading = "Agent")]
    context: Option<Context>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Join the results of shards, and report missing and repeated tasks
    Merge {
        /// Results folders or predictions files
        #[arg(default_value = "swebench_results")]
        inputs: Vec<PathBuf>,
        /// Also expect the tasks in this file
        #[arg(short, long)]
        file: Option<PathBuf>,
        /// The folder for the joined results
        #[arg(short, long, value_name = "DIR", default_value = "swebench_results")]
        out: PathBuf,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Preset {
    Django,
    Pytest,
    Sympy,
    Sklearn,
}

impl Preset {
    fn instance(self) -> &'static str {
        match self {
            Self::Django => "django__django-13321",
            Self::Pytest => "pytest-dev__pytest-11143",
            Self::Sympy => "sympy__sympy-11400",
            Self::Sklearn => "scikit-learn__scikit-learn-13439",
        }
    }
}

pub fn run(args: &Args) -> Result<u8> {
    if let Some(Command::Merge { inputs, file, out }) = &args.command {
        return join(inputs, file.as_deref(), out);
    }
    let (project, settings) = settings(args)?;
    let scheduled =
        || Shard::from_scheduler(args.shards.map(|count| count.0 as usize), |name| std::env::var(name).ok());
    let shard = args.shard.map_or_else(scheduled, |shard| Ok(Some(shard)))?;
    let mut tasks = tasks(args)?;
    let results = Results::open(&args.out, &tasks.ids())?;
    shard.into_iter().for_each(|shard| tasks.keep_shard(shard));
    let (mut done, mine) = (results.done()?, tasks.ids());
    let is_graded =
        |score: &TaskScore| score.graded && (args.test_command.is_none() || score.test_command == args.test_command);
    tasks.skip(|id| done.get(id).is_some_and(|score| !args.grade || score.as_ref().is_none_or(is_graded)));
    let (earlier, left) = (mine.iter().filter_map(|id| done.remove(id)?).collect(), tasks.ids().len());

    let screen = console::screen(if args.json { Stream::Stderr } else { Stream::Stdout }, settings.color);
    let share = shard.map(|shard| format!(" in shard {shard}")).unwrap_or_default();
    screen.line(&[(
        Tone::Strong,
        &format!("{}{share}, {} done already", text::count(mine.len(), "task"), mine.len() - left),
    )]);
    screen.flush();
    Stop::on_signals()?;
    let jobs = args.jobs.0.min(left.try_into()?).max(1);
    let benchmark = Benchmark {
        repo_base: files::real_path(args.repo_base.as_ref())
            .map_or_else(|_| args.repo_base.clone(), |path| path.display().to_string()),
        work_dir: project.dir.join("swebench_work"),
        setup: args.setup.clone(),
        grade: args.grade,
        test_command: args.test_command.clone(),
        keep_repos: args.keep_repos,
        jobs,
        results,
        stop: Stop::after(settings.max_time.map(|time| time.0)),
        budget: Budget::new(&settings, jobs),
        settings,
    };
    let scores = benchmark.run(tasks, earlier, &Board::new(screen.clone(), left))?;

    Board::totals(&screen, &scores);
    let (results, here) = (&benchmark.results, console::here());
    let shown = |path: PathBuf| path.strip_prefix(&here).unwrap_or(&path).display().to_string();
    let official = official_grading(args, &shown(results.predictions_path()), &results.id);
    screen.line(&[(
        Tone::Plain,
        &format!("Results are in {}. For official grading, which needs Docker:", shown(results.report_path())),
    )]);
    screen.line(&[(Tone::Strong, &format!("  {official}"))]);
    screen.flush();
    scores
        .iter()
        .filter(|_| args.json)
        .for_each(|score| Stream::Stdout.write((text::json_line(score) + "\n").as_bytes()));
    Ok(match benchmark.stop.check() {
        Err(halt) if halt.0 == Ending::Interrupted => EXIT_INTERRUPTED,
        _ if scores.len() == mine.len() && scores.iter().all(|score| score.resolved) => 0,
        _ => EXIT_FAILED,
    })
}

fn official_grading(args: &Args, predictions: &str, id: &str) -> String {
    // The harness needs columns that only the data sets' newer home has.
    let hosted = || args.dataset.replace("princeton-nlp/SWE-bench", "SWE-bench/SWE-bench");
    let dataset = args.file.as_ref().map_or_else(hosted, |file| file.display().to_string());
    shell_words::join(["swebench", "eval", &dataset, "--split", &args.split, "-p", predictions, "--run-id", id])
}

fn settings(args: &Args) -> Result<(Project, Settings)> {
    let project = Project::locate(".".as_ref())?;
    let settings = flags::settings(
        &Settings { max_iterations: Count(10), ..Settings::default() },
        &project.dir,
        &project.dir,
        args,
    )?;
    let settings = Settings { check: None, commit: false, no_git: false, notify: None, ..settings };
    ensure!(git_is_installed(), "swebench needs git; install it");
    Order::check(&project, settings.clone(), Access::Edit)?;
    // --setup may yet install it, and a path is one in the checkout.
    let test_command = args.test_command.clone().filter(|_| args.setup.is_none()).map(CommandLine::Shell);
    if let Some(program) =
        test_command.and_then(|line| lab::missing_program(&line, &project.dir)).filter(|it| !it.contains('/'))
    {
        bail!("--test-command cannot start: {program} not found; correct the command or your PATH");
    }
    Ok((project, settings))
}

fn tasks(args: &Args) -> Result<Tasks> {
    let selection = Selection {
        instances: args.instance.iter().cloned().chain(args.preset.map(|preset| preset.instance().into())).collect(),
        start_from: args.start_from,
        limit: args.limit.map(|limit| limit.0 as usize),
        for_grading: args.grade,
    };
    let hub = Hub { server: &args.datasets_url, dataset: &args.dataset, split: &args.split };
    Tasks::read(&args.file.clone().map_or_else(|| hub.fetch(), Ok)?, &selection)
}

fn join(inputs: &[PathBuf], file: Option<&Path>, out: &Path) -> Result<u8> {
    let all = Selection { instances: Vec::new(), start_from: 0, limit: None, for_grading: false };
    let expected = file.map(|file| Tasks::read(file, &all)).transpose()?.iter().flat_map(Tasks::ids).collect();
    let (merged, screen) = (merge::merge(inputs, out, expected)?, console::screen(Stream::Stdout, Color::Auto));
    screen.line(&[(
        Tone::Strong,
        &format!("{} in {}", text::count(merged.count, "prediction"), merged.predictions.display()),
    )]);
    Board::totals(&screen, &merged.scores);
    if !merged.replaced.is_empty() {
        let words = format!("{}. The earlier results there end in .bak.", merged.replaced.join(", "));
        screen.paragraph((Tone::Warning, &format!("Replaced in {}: ", out.display())), Tone::Plain, &words);
    }
    let problems = [("Missing: ", merged.missing), ("Repeated: ", merged.repeated)];
    let problems: Vec<_> = problems.iter().filter(|(_, ids)| !ids.is_empty()).collect();
    problems.iter().for_each(|(label, ids)| screen.paragraph((Tone::Warning, label), Tone::Plain, &ids.join(", ")));
    Ok(if problems.is_empty() { 0 } else { EXIT_FAILED })
}
