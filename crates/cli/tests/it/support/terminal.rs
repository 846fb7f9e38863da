//! The program in a real terminal: tmux, on a socket of the test's own.

use std::process::Command;

use testkit::Project;

pub struct Terminal<'a>(&'a Project);

impl<'a> Terminal<'a> {
    /// The terminal stays open after the program, and then shows its exit code and whether it echoes again.
    pub fn open(project: &'a Project, program: &Command) -> Self {
        let terminal = Self(project);
        let script = r#"trap : INT; "$@"; echo "exit $?"; stty -a | grep -o ' -\?echo '; cat"#;
        let mut tmux = terminal.tmux(&["new-session", "-d", "-x", "120", "-y", "50", "sh", "-c", script, "sh"]);
        tmux.arg(program.get_program()).args(program.get_args()).current_dir(project.path()).env_clear();
        tmux.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
        assert!(tmux.status().expect("tmux is missing: apt-get install tmux").success());
        terminal
    }

    pub fn press(&self, keys: &[&str]) {
        assert!(self.tmux(&["send-keys"]).args(keys).status().unwrap().success());
    }

    pub fn say(&self, line: &str) {
        self.press(&["-l", line]);
        self.press(&["Enter"]);
    }

    pub fn paste(&self, text: &str) {
        assert!(self.tmux(&["set-buffer", text, ";", "paste-buffer", "-p"]).status().unwrap().success());
    }

    pub fn screen(&self, with_colour: bool) -> String {
        let output = self.tmux(&["capture-pane", "-p", "-J", "-S", "-"]).args(with_colour.then_some("-e")).output();
        String::from_utf8(output.unwrap().stdout).unwrap()
    }

    #[track_caller]
    pub fn shows(&self, text: &str) {
        self.until(text, |screen| screen.contains(text));
    }

    /// That text, and after it a prompt.
    #[track_caller]
    pub fn asks(&self, text: &str) {
        self.until(text, |screen| screen.contains(text) && screen.trim_end().ends_with("\n>"));
    }

    #[track_caller]
    fn until(&self, text: &str, holds: impl Fn(&str) -> bool) {
        let is_shown = (0..1200).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(50));
            holds(&self.screen(false))
        });
        assert!(is_shown, "no {text:?} in\n{}", self.screen(false));
    }

    fn tmux(&self, args: &[&str]) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-f", "/dev/null", "-u", "-S"]).arg(self.0.scratch().join("tmux")).args(args);
        command
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self.tmux(&["kill-server"]).status();
    }
}
