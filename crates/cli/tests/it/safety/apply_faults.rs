//! `apply` and `undo` with `kill -9`, a full disk or a save at a random moment, and `clean` on a full disk.
//!
//! `DEVAGENT_TEST_ROUNDS` sets the number of rounds. The disks are small file systems in a mount namespace.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process_group};
use testkit::{Project, Turn};

use crate::support::driver::{Driver, Ran};

const IN_NAMESPACE: &str = "DEVAGENT_TEST_IN_NAMESPACE";
const DATA: &str = ".local/share/devagent";
const TEXTS: usize = 20;
const SAVE: &str = "the user's save\n";
const CHANGE: &str = "echo ok > state; sed -i s/^2$/two/ text/*; rm -r old; mkdir -p new/deep; echo new > new/deep/file
    chmod +x tool; ln -s state link";

/// Runs the test again in a mount namespace of its own, unless this is that run. Says whether it did.
fn reran_in_namespace(test: &str) -> bool {
    if std::env::var_os(IN_NAMESPACE).is_some() {
        return false;
    }
    let mut command = Command::new("unshare");
    command.args(["--user", "--map-root-user", "--mount"]).arg(std::env::current_exe().unwrap());
    command.args(["--exact", &format!("safety::apply_faults::{test}"), "--nocapture"]).env(IN_NAMESPACE, "1");
    let output = command.output().expect("unshare is missing: apt-get install util-linux");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    std::io::stdout()
        .write_all(printed.lines().find(|line| line.contains("rounds:")).unwrap_or("").as_bytes())
        .unwrap();
    true
}

/// A finished run, whose checkout and data folder are each on a small disk.
struct Disks(Project);

impl Disks {
    fn new() -> Self {
        let lines = "1\n2\n3\n4\n5\n6\n7\n";
        let project = Project::unborn(&[("state", "bad\n"), ("old/file", "old\n"), ("tool", "true\n")]);
        for number in 0..TEXTS {
            project.write(&format!("text/{number}"), lines);
        }
        project.sh("chmod 600 old/file text/3");
        project.commit("Start");
        project.play([Turn::shell(CHANGE)], &["fix", "tests", "--check", "grep -q ok state"]).exits(0);
        let disks = Self(project);
        disks.store("unapplied");
        disks.0.sh(&format!(r#"for disk in "$PWD" ~/{DATA}; do mount -t tmpfs -o size=4m tmpfs "$disk"; done"#));
        disks.load("unapplied");
        disks
    }

    fn store(&self, name: &str) {
        self.0.sh(&format!("cp -a . ../scratch/{name}; cp -a ~/{DATA} ../scratch/{name}.data"));
    }

    fn load(&self, name: &str) {
        self.0.sh(&format!(
            "find . ~/{DATA} -mindepth 1 -delete; cp -a ../scratch/{name}/. .; cp -a ../scratch/{name}.data/. ~/{DATA}"
        ));
    }

    /// Fills the disk of that folder, but for so many pages.
    fn fill(folder: &Path, free_pages: u64) {
        let mut file = std::fs::File::create(folder.join("filler")).unwrap();
        while file.write_all(&[0; 4096]).is_ok() {}
        file.set_len(file.metadata().unwrap().len() - free_pages * 4096).unwrap();
    }

    fn data(&self) -> PathBuf {
        self.0.home().join(DATA)
    }

    /// Every file, link and folder outside `.git`, with its mode.
    fn files(&self) -> Files {
        let mut found = Files::new();
        let mut folders = vec![self.0.path().to_owned()];
        while let Some(folder) = folders.pop() {
            for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
                let metadata = path.symlink_metadata().unwrap();
                let text = if metadata.is_file() { std::fs::read_to_string(&path).unwrap() } else { String::new() };
                if metadata.is_dir() && !path.ends_with(".git") {
                    folders.push(path.clone());
                }
                found.insert(path, format!("{:o} {text}", metadata.permissions().mode()));
            }
        }
        found
    }

    fn has_stage(&self) -> bool {
        let mut entries = self.0.path().read_dir().unwrap().flatten();
        entries.any(|entry| entry.file_name().to_string_lossy().starts_with(".devagent-"))
    }

    /// Returns when the process has begun to stage files, or has ended.
    fn await_stage(&self, child: &mut Child) {
        while !self.has_stage() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

impl Drop for Disks {
    fn drop(&mut self) {
        // The temporary folder cannot be removed from under a mount.
        let _ = Command::new("umount").arg("--lazy").arg(self.0.path()).arg(self.data()).status();
    }
}

type Files = BTreeMap<PathBuf, String>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mishap {
    Kill,
    FullDisk,
    Save,
    KillThenSave,
}

/// How long an undisturbed command takes, which only spreads the mishaps over it.
struct Pace {
    whole: Duration,
    staged: Duration,
}

impl Pace {
    fn of_apply(disks: &Disks) -> Self {
        let began = Instant::now();
        let mut child = disks.0.command(&["apply"]).spawn().unwrap();
        disks.await_stage(&mut child);
        let planned = began.elapsed();
        while disks.has_stage() && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(100));
        }
        let staged = began.elapsed().saturating_sub(planned);
        Ran::after(child).exits(0);
        Self { whole: began.elapsed(), staged }
    }

    /// Most moments fall into the short time in which files are written.
    fn await_moment(&self, disks: &Disks, child: &mut Child, random: &mut Rng) {
        if random.u8(..5) == 0 {
            return std::thread::sleep(self.whole.mul_f64(random.f64()));
        }
        disks.await_stage(child);
        std::thread::sleep(self.staged.mul_f64(random.f64()));
    }
}

/// Adds a line as editors do: in place, at once or after a while, or by renaming a new file over the old one.
/// It returns whether the whole file was written, from what it held when it was read.
fn save(path: &Path, random: &mut Rng) -> bool {
    let style = random.u8(..3);
    if style == 0 {
        let draft = path.with_extension("draft");
        std::fs::write(&draft, std::fs::read_to_string(path).unwrap() + SAVE).unwrap();
        std::fs::set_permissions(&draft, path.metadata().unwrap().permissions()).unwrap();
        std::fs::rename(draft, path).unwrap();
        return true;
    }
    let mut file = std::fs::File::options().append(true).open(path).unwrap();
    if style == 1 {
        std::thread::sleep(Duration::from_millis(random.u64(..40)));
    }
    file.write_all(SAVE.as_bytes()).unwrap();
    false
}

#[test]
fn every_apply_and_undo_ends_wholly_before_or_wholly_after() {
    if reran_in_namespace("every_apply_and_undo_ends_wholly_before_or_wholly_after") {
        return;
    }
    let rounds: u64 = std::env::var("DEVAGENT_TEST_ROUNDS").map_or(16, |count| count.parse().unwrap());
    let disks = Disks::new();
    let unapplied = disks.files();
    let pace = Pace::of_apply(&disks);
    let applied = disks.files();
    disks.store("applied");

    let mut tally: BTreeMap<(Mishap, &str), usize> = BTreeMap::new();
    for seed in 0..rounds {
        let mishap = match seed % 8 {
            0 | 4 | 7 => Mishap::Kill,
            1 | 5 => Mishap::FullDisk,
            2 | 6 => Mishap::Save,
            _ => Mishap::KillThenSave,
        };
        let outcome = play_round(&disks, &pace, mishap, seed, [&unapplied, &applied]);
        *tally.entry((mishap, outcome)).or_default() += 1;
    }
    writeln!(std::io::stdout(), "{rounds} rounds: {tally:?}").unwrap();
}

/// Checks one round, and says how it ended.
fn play_round(
    disks: &Disks,
    pace: &Pace,
    mishap: Mishap,
    seed: u64,
    [unapplied, applied]: [&Files; 2],
) -> &'static str {
    let mut random = Rng::with_seed(seed);
    let is_apply = random.bool();
    disks.load(if is_apply { "unapplied" } else { "applied" });
    if mishap == Mishap::FullDisk && random.bool() {
        Disks::fill(&disks.0.path().join(".git"), random.u64(..40));
    } else if mishap == Mishap::FullDisk {
        Disks::fill(&disks.data(), random.u64(..16));
    }
    let mut command = disks.0.command(&[if is_apply { "apply" } else { "undo" }]);
    let mut child = command.env("TMPDIR", disks.0.scratch()).process_group(0).spawn().unwrap();
    if mishap != Mishap::FullDisk {
        pace.await_moment(disks, &mut child, &mut random);
    }
    if matches!(mishap, Mishap::Kill | Mishap::KillThenSave) && child.try_wait().unwrap().is_none() {
        kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
    }
    let target = disks.0.path().join(format!("text/{}", random.usize(..TEXTS)));
    let is_saved = matches!(mishap, Mishap::Save | Mishap::KillThenSave);
    let is_overwritten = is_saved && save(&target, &mut random);
    let ran = Ran::after(child);
    let left = disks.files();

    let status = disks.0.devagent(&["status", "--json"]).exits(0);
    let context = format!("seed {seed}, {mishap:?}:\n{ran}\n{status}");
    let found = disks.files();
    let state = disks.0.path().join("state");
    let is_applied = found[&state] == applied[&state];
    // An editor can put the old text back over a change that stands.
    let is_whole = is_applied && found[&target].starts_with(&applied[&target]);
    assert_eq!(status.result()["applied"], is_whole, "{context}");
    if !is_whole {
        disks.0.devagent(&["status"]).says(if is_applied { "is now missing from text/" } else { "untouched" });
    }
    let mut expected = if is_applied { applied.clone() } else { unapplied.clone() };
    if is_saved {
        // An editor that writes the whole file decides what is in it, whichever version it had read.
        let versions = [&unapplied[&target], &applied[&target]];
        let read = versions.into_iter().find(|text| is_overwritten && found[&target].starts_with(*text));
        let text = read.unwrap_or(&expected[&target]).clone() + SAVE;
        expected.insert(target, text);
    }
    assert_eq!(found, expected, "{context}");
    let is_done = is_applied == is_apply;
    if ran.code >= 0 {
        assert_eq!(left, found, "a process that was not killed needs no recovery; {context}");
        assert_eq!(ran.code == 0, is_done, "{context}");
    }
    match (is_done, left == found) {
        (true, true) => "after",
        (true, false) => "after, once recovered",
        (false, true) => "before",
        (false, false) => "before, once recovered",
    }
}

#[test]
fn a_subfolder_may_be_a_mount_of_its_own() {
    if reran_in_namespace("a_subfolder_may_be_a_mount_of_its_own") {
        return;
    }
    let disks = Disks::new();
    let unapplied = disks.files();
    disks.0.devagent(&["apply"]).exits(0);
    let applied = disks.files();
    disks.0.devagent(&["undo"]).exits(0);
    disks.0.sh("mount --bind text text; mount --bind state state");
    disks.0.devagent(&["apply"]).exits(4).says("mount its folder instead");
    assert_eq!(disks.files(), unapplied);

    disks.0.sh("umount state");
    disks.0.devagent(&["apply"]).exits(0);
    assert_eq!(disks.files(), applied);
    disks.0.devagent(&["undo"]).exits(0);
    assert_eq!(disks.files(), unapplied);
}

#[test]
fn clean_works_on_a_full_disk_and_a_read_only_one_is_not_called_full() {
    if reran_in_namespace("clean_works_on_a_full_disk_and_a_read_only_one_is_not_called_full") {
        return;
    }
    let disks = Disks::new();
    let run = disks.0.devagent(&["status", "--json"]).result()["run"].take();
    let workspace = disks.data().join("work").join(run.as_str().unwrap());
    std::fs::create_dir_all(&workspace).unwrap();
    Disks::fill(&workspace, 0);
    disks.0.devagent(&["apply"]).exits(4).says("`devagent clean` may help");
    disks.0.devagent(&["clean"]).exits(0).says("1 workspace");

    Disks::fill(&disks.data(), 0);
    disks.0.devagent(&["clean", "--all", "--yes"]).exits(0).says("1 branch");

    disks.0.sh(&format!("rm ~/{DATA}/filler; mount -o remount,bind,ro ~/{DATA}"));
    disks.0.devagent(&["apply"]).exits(4).says("a folder that you can write to");
}
