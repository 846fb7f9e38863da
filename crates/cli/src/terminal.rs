//! The terminal as a front end of the app: it prints updates, asks questions, and starts editors and detached drivers.

use std::io;
use std::path::Path;
use std::pin::Pin;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use app::config::Platform;
use app::{BackgroundDriver, Frontend, Prompt, Update};
use engine::RunView;
use protocol::{Problem, RunId};

use crate::console::{Console, DIM, PLAIN, Page, YELLOW};
use crate::flags::Flags;
use crate::keyboard;
use crate::render::{self, Format, GateProgressLine, Progress};

pub struct Terminal {
    console: Console,
    platform: Platform,
    progress: Progress,
    gate_progress: GateProgressLine,
    format: Mutex<Format>,
}

impl Terminal {
    pub fn new(console: Console, platform: Platform) -> Self {
        Self {
            console,
            platform,
            progress: Progress::new(console),
            gate_progress: GateProgressLine::new(console),
            format: Mutex::default(),
        }
    }

    /// Sets the format of the next request's report.
    pub fn set_format(&self, format: Format) {
        *self.format.lock().unwrap_or_else(PoisonError::into_inner) = format;
    }
}

impl Frontend for Terminal {
    fn show(&self, update: Update) {
        let say = |style, text: &str| Console::progress(Page::default().line(style, text));
        match update {
            Update::Event(record) => self.progress.event(&record),
            Update::Selected(run) => Console::set_run(&run),
            Update::Phase(phase) => self.progress.phase(phase),
            Update::Step(what) => self.progress.step(&what),
            Update::Progress(progress) => self.gate_progress.show(&progress),
            Update::Prose(line) => self.progress.prose(&line),
            Update::Downloading { file, done, total } => self.progress.downloading(file, done, total),
            Update::Indexing { done, total } => self.progress.indexing(done, total),
            Update::Retrying { cause, wait } => {
                say(DIM, &format!("  {cause}; trying again in {:.1} s", wait.as_secs_f64()));
            }
            Update::Preparing(what) => say(DIM, &format!("  {what}")),
            Update::ProjectCreated => say(PLAIN, "The folder is empty, so it was made a git repository."),
            Update::GuideModel { name, cap } => {
                let cap = cap.map(|cap| format!(", with a cap of {cap}")).unwrap_or_default();
                say(DIM, &format!("model: {name}{cap}; --no-model gives only the facts"));
            }
            Update::AnswerOutdated => say(YELLOW, "The run has moved on meanwhile, so that answer was not taken."),
            Update::Published(news) => Console::progress(&render::pull_news(&news)),
            Update::Note(text) => Console::note(&text),
            Update::Advice(text) => Console::note(&Console::for_shell(&text)),
            Update::Problem(problem) => render::problem(self.console, &problem),
            Update::Report(report) => {
                render::report(self.console, &report, *self.format.lock().unwrap_or_else(PoisonError::into_inner));
            }
        }
    }

    fn show_plan(&self, view: &dyn Fn() -> RunView) {
        self.progress.plan(view);
    }

    fn can_ask(&self) -> bool {
        self.console.can_ask()
    }

    fn ask(&self, prompt: Prompt) -> Pin<Box<dyn Future<Output = Option<String>> + '_>> {
        Box::pin(Console::ask(match prompt {
            Prompt::Answer => ">",
            Prompt::Approval => "Take this change anyway? [y/N]",
            Prompt::Permission => {
                "Allow it once, for this run, always for this repository, or not? [once/run/always/no]"
            }
            Prompt::Advice => "What should it do? (Nothing leaves it waiting.)",
            Prompt::DeleteBranches(runs) => {
                let mut page = Page::default();
                page.line(PLAIN, "These branches hold changes that are neither wholly in your files nor published:");
                for run in runs {
                    page.line(PLAIN, format!("  {}", run.branch()));
                }
                Console::progress(&page);
                "Delete them too? [y/N]"
            }
        }))
    }

    fn ask_rating<'a>(&'a self, run: &'a RunId) -> Pin<Box<dyn Future<Output = Result<(), Problem>> + 'a>> {
        Box::pin(async move {
            match keyboard::one_key("How was this run, from 1 to 5? Any other key skips.").await {
                Some(key @ b'1'..=b'5') => eval::ratings::rate(&self.platform.home, run, key - b'0'),
                _ => Ok(()),
            }
        })
    }

    fn edit(&self, file: &Path) -> Result<(), Problem> {
        let mut settings = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| self.platform.env.get(name));
        let editor = settings.find(|editor| !editor.trim().is_empty()).unwrap_or("vi");
        // As in git, the setting may have arguments, and the path is never part of the script.
        let status = Command::new("/bin/sh").args(["-c", &format!("{editor} \"$@\""), editor]).arg(file).status();
        let status = status.map_err(Problem::fault)?;
        if !status.success() {
            let problem = Problem::usage(format!("{editor} ended with {status}, so nothing was changed"));
            return Err(problem.with_remedy("Set EDITOR to an editor that waits until you close the file."));
        }
        Ok(())
    }

    fn spawn_driver(&self, driver: BackgroundDriver<'_>) -> io::Result<Child> {
        let mut command = Command::new(&self.platform.program);
        command.args(["drive", "--run", driver.run.as_str(), "-C"]).arg(driver.checkout);
        if driver.apply {
            command.arg("--apply");
        }
        if driver.pr {
            command.arg("--pr");
        }
        // The ledger has the run's terms, whichever way they were given.
        for (_, variable) in Flags::variables() {
            command.env_remove(variable);
        }
        // The address and the hook can hold secrets, which anyone could read in the arguments.
        if let Some(url) = driver.base_url {
            command.env("DEVAGENT_BASE_URL", url);
        }
        // An empty value keeps the hook in the settings turned off.
        command.env("DEVAGENT_NOTIFY", driver.notify.unwrap_or_default());
        command.stdin(Stdio::null()).stdout(driver.log.try_clone()?).stderr(driver.log).spawn()
    }
}
