//! Makes tasks of a repository's own past: its proven commits, and runs that failed.

use std::path::{Path, PathBuf};

use engine::{Engine, RunView};
use ledger::Ledger;
use protocol::text::{clip, headline};
use protocol::{Event, Oid, Options, Problem, ProblemKind, Verdict};
use repo::{ChangeKind, Git, Repo};

use crate::dataset::LARGEST_TASK_MIB;
use crate::grade::Grader;
use crate::harness::Harness;
use crate::linked::Issues;
use crate::task::Task;
use crate::trees::is_test_side;
use crate::{Result, files, patch, validate};

const DESCRIPTION_BYTES: usize = 24_000;
const CRITERION: &str = "The existing tests still pass.";

pub struct TaskMiner<'a> {
    harness: &'a Harness,
    engine: &'a Engine,
    repo: Repo,
    git: Git,
    /// Where the tasks go.
    folder: PathBuf,
}

pub struct Commit {
    pub id: Oid,
    parent: Oid,
    pub subject: String,
}

/// Whether the change between two commits can be a task.
enum Candidate {
    Fit(Box<Task>),
    Unfit(&'static str),
}

/// The result of making a task of a commit.
pub enum Mined {
    Task(PathBuf),
    /// The reason why the commit makes no task.
    Nothing(String),
}

impl<'a> TaskMiner<'a> {
    pub fn open(harness: &'a Harness, engine: &'a Engine, folder: &Path) -> Result<Self> {
        if folder.exists() && !folder.is_dir() {
            let problem = Problem::usage(format!("{} is not a folder", folder.display()));
            return Err(problem.with_remedy("Give --output the folder that the tasks go to."));
        }
        let root = engine.root();
        let env = &harness.config.env;
        Ok(Self {
            harness,
            engine,
            repo: Repo::discover(root, env)?,
            git: Git::new(root, env)?,
            folder: folder.to_owned(),
        })
    }

    /// The commits of a range, latest first. Only first parents are followed, so a merge stands for its whole branch.
    pub fn commits(&self, range: &str, most: usize) -> Result<Vec<Commit>> {
        let most = format!("--max-count={most}");
        let log =
            self.log(&["--first-parent", "--min-parents=1", "--format=%H %P%x00%s", &most], range).map_err(|_| {
                Problem::usage(format!("{range} names no commits"))
                    .with_remedy("Give a revision, or a range such as v1..HEAD.")
            })?;
        let commit = |line: &str| {
            let (ids, subject) = line.split_once('\0')?;
            let mut ids = ids.split(' ').map(Oid::new);
            Some(Commit { id: ids.next()?, parent: ids.next()?, subject: subject.into() })
        };
        Ok(log.lines().filter_map(commit).collect())
    }

    fn log(&self, options: &[&str], range: &str) -> Result<String> {
        let args = [&["log", "--no-show-signature"], options, &["--end-of-options", range, "--"]].concat();
        Ok(String::from_utf8_lossy(&self.git.run(&args)?).into_owned())
    }

    /// Makes a task of a commit, trying the cheap conditions first.
    pub async fn task_from_commit(&self, commit: &Commit, issues: &mut Issues<'_>, options: &Options) -> Result<Mined> {
        let Commit { id, parent, .. } = commit;
        let file = self.folder.join(format!("{}.yaml", id.short()));
        if file.exists() {
            return Ok(Mined::Task(file));
        }
        let task = match self.between(parent, id)? {
            Candidate::Fit(task) => *task,
            Candidate::Unfit(why) => return Ok(Mined::Nothing(why.into())),
        };
        let messages = self.log(&["--format=%B"], &format!("{parent}..{id}"))?;
        let description = match issues.closed_by(&messages).await? {
            Some(issue) => issue,
            None if issues.has_filter() => return Ok(Mined::Nothing("it closes no issue with that label".into())),
            None => without_trailers(&messages),
        };
        let judgement = match app::verify::judge_commit(self.engine, parent, id, options.clone()).await {
            Ok(judgement) => judgement,
            Err(problem) => {
                return Ok(Mined::Nothing(format!("it cannot be judged: {}", headline(&problem.message, 200))));
            }
        };
        if judgement.verdict() != Verdict::Proven {
            return Ok(Mined::Nothing(format!("{}: {}", judgement.verdict(), headline(&judgement.reason(), 200))));
        }
        let commands: Vec<_> = judgement.checks.iter().map(|check| check.command.clone()).collect();
        let check = (!options.checks.is_empty() || !commands.iter().all(|command| command.contains("pytest")))
            .then(|| all_of(&commands));
        let description = clip(description.trim(), DESCRIPTION_BYTES).into_owned();
        match self.keep(Task { description, check, ..task }, &file).await {
            Ok(()) => Ok(Mined::Task(file)),
            Err(problem) if problem.kind == ProblemKind::Fault => Err(problem),
            Err(problem) => Ok(Mined::Nothing(problem.message)),
        }
    }

    /// The task of getting from one commit to the other, or why that is none.
    fn between(&self, base: &Oid, solution: &Oid) -> Result<Candidate> {
        let changes = self.repo.changes(base, solution)?;
        let (tests, code): (Vec<_>, Vec<_>) = changes.into_iter().partition(|change| is_test_side(&change.path));
        let tests: Vec<_> =
            tests.into_iter().filter(|change| change.kind != ChangeKind::Deleted).map(|change| change.path).collect();
        let code: Vec<_> = code.into_iter().map(|change| change.path).collect();
        if tests.is_empty() || code.is_empty() {
            return Ok(Candidate::Unfit("it does not change both code and test files"));
        }
        let texts = self.repo.read_many(solution, &tests)?.into_iter().map(|bytes| String::from_utf8(bytes?).ok());
        let reference = self.patch(base, &self.repo.graft(base, solution, &code)?)?;
        let (Some(texts), Some(reference)) = (texts.collect::<Option<Vec<_>>>(), reference) else {
            return Ok(Candidate::Unfit("it changes a file that is not UTF-8"));
        };
        let level = match (code.len(), patch::size(&reference)) {
            (..=2, ..=20) => 1,
            (..=4, ..=100) => 2,
            _ => 3,
        };
        let hidden_tests = tests.into_iter().zip(texts).collect();
        let task = Task { level, files_expected: code, hidden_tests, reference: Some(reference), ..self.task_at(base) };
        Ok(Candidate::Fit(Box::new(task)))
    }

    fn task_at(&self, base: &Oid) -> Task {
        let repo = self.repo.root().to_owned();
        let success_criteria = vec![CRITERION.into()];
        Task { repo, base: Some(base.to_string()), level: 1, success_criteria, ..Task::default() }
    }

    /// The patch between two trees, or `None` if it is not UTF-8.
    fn patch(&self, from: &Oid, to: &Oid) -> Result<Option<String>> {
        let args = ["diff-tree", "-r", "-p", "--binary", "--no-renames", from.as_str(), to.as_str()];
        Ok(String::from_utf8(self.git.run(&args)?).ok())
    }

    /// With a solution, its tests are the hidden ones. Otherwise `checks` grade it, or else those of the run.
    pub async fn save_run(&self, view: &RunView, solution: Option<&str>, checks: &[String]) -> Result<PathBuf> {
        let spec = &view.run.spec;
        let file = self.folder.join(format!("{}.yaml", view.id));
        if file.exists() {
            return Err(Problem::usage(format!("{} is there already", file.display())).with_remedy("Remove it first."));
        }
        let start = &spec.base.snapshot;
        let head = spec.base.head.as_ref();
        let task = match solution {
            Some(name) => {
                let unknown = || Problem::usage(format!("--solution: this repository has no commit {name}"));
                match self.between(start, &self.repo.resolve(name)?.ok_or_else(unknown)?)? {
                    Candidate::Fit(task) => *task,
                    Candidate::Unfit(why) => {
                        return Err(Problem::refused(format!("{name} is no solution to grade by: {why}")));
                    }
                }
            }
            None => self.task_at(start),
        };
        let surveyed = Ledger::open(&self.harness.config.home)?.milestones(&view.id, 0, u64::MAX >> 1, None)?;
        let surveyed = surveyed
            .into_iter()
            .find_map(|record| if let Event::Surveyed(record) = record.event { Some(record.commands) } else { None });
        let commands = if checks.is_empty() { surveyed.unwrap_or_default() } else { checks.to_vec() };
        let is_by_test =
            solution.is_some() && checks.is_empty() && commands.iter().all(|command| command.contains("pytest"));
        let check = (!is_by_test && !commands.is_empty()).then(|| all_of(&commands));
        // Git may drop a snapshot, so uncommitted work goes into the task itself.
        let setup = head.filter(|head| *head != start).map(|head| self.patch(head, start)).transpose()?.flatten();
        let base = head.filter(|_| setup.is_some()).unwrap_or(start);
        let task = Task { description: spec.goal.text.clone(), base: Some(base.to_string()), setup, check, ..task };
        self.keep(task, &file).await.map(|()| file).map_err(|problem| match problem.kind {
            ProblemKind::Refused if solution.is_none() => problem.with_remedy(
                "Name a commit that solves it and adds a test with --solution, or a command that now fails with --check.",
            ),
            _ => problem,
        })
    }

    /// Writes the task if it is fair. A refusal says why it is not.
    async fn keep(&self, task: Task, file: &Path) -> Result<()> {
        let unfair = |why: &str| Problem::refused(format!("it makes no fair task: {why}"));
        let text = |task: &Task| serde_yaml_ng::to_string(task).map_err(Problem::fault);
        if let Some(first_problem) = task.first_problem() {
            return Err(unfair(&first_problem));
        }
        if text(&task)?.len() as u64 >= LARGEST_TASK_MIB << 20 {
            return Err(unfair(&format!("it would be over {LARGEST_TASK_MIB} MiB")));
        }
        let grader = Grader::new(self.harness, &task).await?;
        let is_by_test = task.reference.is_some() && task.check.is_none();
        let excused = grader.standard.failed.iter().filter(|_| is_by_test).cloned().collect();
        let kept = Task { excused, ..task.clone() };
        let grader = Grader { task: &kept, ..grader };
        if kept.reference.is_some() {
            validate::check(&grader)
                .await
                .map_err(|problem| Problem { remedy: problem.remedy, ..unfair(&problem.message) })?;
        } else if grader.why_unsolved(&grader.trees.given).await?.is_none() {
            return Err(unfair("it passes as given"));
        }
        files::write_whole(file, &text(&kept)?)
    }
}

fn all_of(commands: &[String]) -> String {
    match commands {
        [only] => only.clone(),
        _ => commands.iter().map(|command| format!("({command})")).collect::<Vec<_>>().join(" && "),
    }
}

/// The messages without their trailers, and without a merge's own subject, which says nothing of the change.
fn without_trailers(messages: &str) -> String {
    let is_trailer = |line: &str| {
        let key = line.split_once(": ").map(|pair| pair.0.to_lowercase()).filter(|key| !key.contains(' '));
        key.is_some_and(|key| key.ends_with("-by") || key.starts_with("devagent-"))
    };
    messages.lines().filter(|line| !is_trailer(line) && !line.starts_with("Merge ")).collect::<Vec<_>>().join("\n")
}
