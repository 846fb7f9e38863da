//! Finds, weighs and kills a sandbox's processes through `/proc`. Where there is none, only process groups are known.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use crate::reaper::Reaper;
use crate::shell::MARK;

const KILL_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(crate) struct Process {
    pid: i32,
    parent: i32,
    group: i32,
    /// The start time, which tells the process from a later one with the same pid.
    started: u64,
    /// This figure is too high, because it counts shared pages and mapped files in full.
    pub(crate) resident_bytes: u64,
}

impl Process {
    /// Returns `None` once the process has ended.
    fn read(pid: i32) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        let id = |index| i32::try_from(number(index)?).ok();
        // A zombie with more than one thread has lost only its first.
        if matches!(fields[0], "Z" | "X") && number(17)? <= 1 {
            return None;
        }
        let resident_bytes = number(21)? * rustix::param::page_size() as u64;
        Some(Self { pid, parent: id(1)?, group: id(2)?, started: number(19)?, resident_bytes })
    }

    /// The process's share of the memory that no file backs, which is slow to measure.
    pub(crate) fn own_bytes(&self) -> u64 {
        let exact = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", self.pid)).ok();
        exact
            .and_then(|text| Some(kilobytes(&text, "Pss_Anon:")? + kilobytes(&text, "Pss_Shmem:")?))
            .unwrap_or_else(|| Self::read(self.pid).map_or(0, |now| now.resident_bytes))
    }

    /// The id of the command that started the process. A process has none for a moment while it starts another program.
    fn command(&self) -> Option<String> {
        let variables = std::fs::read(format!("/proc/{}/environ", self.pid)).ok()?;
        // Starting another program can also cut the reading short, and half an id would pass for another command's.
        let mut whole = variables.split_inclusive(|byte| *byte == 0).filter_map(|entry| entry.strip_suffix(b"\0"));
        let id = whole.find_map(|variable| variable.strip_prefix(MARK.as_bytes())?.strip_prefix(b"="));
        Some(String::from_utf8_lossy(id?).into_owned())
    }
}

/// The processes of one sandbox.
pub(crate) struct ProcessTree {
    mark: String,
    /// Start times by pid.
    members: HashMap<i32, u64>,
    /// Other people's processes, which are not read again. This is what keeps a round cheap.
    foreign: HashSet<i32>,
    /// Processes that were seen once with no tie to the sandbox, which can also happen to its own while a parent exits.
    doubtful: HashSet<i32>,
    /// bubblewrap and the supervisor.
    helpers: Vec<Process>,
    /// There is a reaper only without a process namespace, where the commands' group ids mean something to the host.
    reaper: Option<Reaper>,
    groups: Vec<i32>,
}

impl ProcessTree {
    pub(crate) fn new(mark: &str, reaper: Option<Reaper>) -> Self {
        Self {
            mark: format!("{mark}-"),
            members: HashMap::new(),
            foreign: all_pids(),
            doubtful: HashSet::new(),
            helpers: Vec::new(),
            reaper,
            groups: Vec::new(),
        }
    }

    pub(crate) fn adopt(&mut self, pid: u32) {
        self.members.extend(Process::read(pid.cast_signed()).map(|process| (process.pid, process.started)));
    }

    /// Records every process that runs now as a helper.
    pub(crate) fn note_helpers(&mut self) {
        self.helpers = self.command_processes();
    }

    /// The innermost helper.
    fn supervisor(&self) -> Option<&Process> {
        self.helpers.iter().find(|helper| !self.helpers.iter().any(|other| other.parent == helper.pid))
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn supervisor_pid(&self) -> Option<i32> {
        self.supervisor().map(|process| process.pid)
    }

    pub(crate) fn add_group(&mut self, group: i32) {
        if let Some(reaper) = self.reaper.as_mut().filter(|_| group > 1) {
            self.groups.push(group);
            reaper.set_groups(&self.groups);
        }
    }

    /// An empty group's id can be given to somebody else. The newest group may not have been formed yet.
    fn forget_empty_groups(&mut self) {
        let before = self.groups.len();
        self.groups.retain(|group| {
            Pid::from_raw(*group).is_some_and(|pid| rustix::process::test_kill_process_group(pid).is_ok())
                || self.members.contains_key(group)
        });
        if let Some(reaper) = self.reaper.as_mut().filter(|_| self.groups.len() < before) {
            reaper.set_groups(&self.groups);
        }
    }

    /// The living processes, helpers aside.
    pub(crate) fn command_processes(&mut self) -> Vec<Process> {
        let pids = all_pids();
        self.foreign.retain(|pid| pids.contains(pid));
        let unknown = pids.difference(&self.foreign).filter_map(|pid| Process::read(*pid)).collect();
        let (mut ours, others) = with_descendants(unknown, |process| {
            self.members.get(&process.pid) == Some(&process.started)
                || self.groups.contains(&process.group)
                || process.command().is_some_and(|id| id.starts_with(&self.mark))
        });
        let others: HashSet<_> = others.iter().map(|process| process.pid).collect();
        self.foreign.extend(others.intersection(&self.doubtful));
        self.doubtful = others;
        self.members = ours.iter().map(|process| (process.pid, process.started)).collect();
        self.forget_empty_groups();
        ours.retain(|process| !self.helpers.iter().any(|helper| helper.pid == process.pid));
        ours
    }

    /// Kills the command with this id, and spares what earlier commands left running.
    pub(crate) fn kill_command(&mut self, id: &str) {
        let Some(supervisor) = self.supervisor().copied() else {
            self.groups.last().copied().into_iter().for_each(kill_group);
            return;
        };
        let mut groups = HashSet::new();
        self.kill_until_gone(|command_processes| {
            // The supervisor also adopts orphans, but of its children only the running command is new and a leader.
            let children = command_processes.iter().filter(|process| process.parent == supervisor.pid);
            let leader =
                children.filter(|child| child.group == child.pid).max_by_key(|child| (child.started, child.pid));
            if groups.is_empty() {
                let is_earlier = |process: &Process| process.command().is_some_and(|other| other != id);
                groups.extend(leader.filter(|process| !is_earlier(process)).map(|process| process.pid));
            }
            // A command that is only starting has neither its group nor its mark yet.
            let is_starting = |process: &Process| process.group == supervisor.group;
            let is_marked = |process: &Process| process.command().as_deref() == Some(id);
            // A group dies with its leader, so its members are waited for even if they have lost their mark.
            let leaders = command_processes.iter().filter(|process| process.group == process.pid && is_marked(process));
            groups.extend(leaders.map(|process| process.pid));
            with_descendants(command_processes, |process| {
                is_starting(process) || groups.contains(&process.group) || is_marked(process)
            })
            .0
        });
    }

    pub(crate) fn kill_command_processes(&mut self) {
        self.groups.iter().copied().for_each(kill_group);
        self.kill_until_gone(|command_processes| command_processes);
    }

    /// Kills everything, and returns whether the supervisor was known. Under bubblewrap, its death ends the whole
    /// namespace.
    pub(crate) fn kill_all(&mut self) -> bool {
        let supervisor = self.supervisor().copied();
        if let Some(process) =
            supervisor.filter(|process| Process::read(process.pid).is_some_and(|now| now.started == process.started))
        {
            kill(process.pid);
        }
        self.kill_command_processes();
        supervisor.is_some()
    }

    fn kill_until_gone(&mut self, mut choose: impl FnMut(Vec<Process>) -> Vec<Process>) {
        let begun = Instant::now();
        loop {
            let mut victims = choose(self.command_processes());
            if victims.is_empty() || begun.elapsed() > KILL_TIMEOUT {
                return;
            }
            // Parents first: a shell that saw its child die would go on with its script.
            victims.sort_by_key(|victim| (victim.started, victim.pid));
            for victim in victims {
                // A group dies at once, however fast it forks.
                if victim.group == victim.pid {
                    kill_group(victim.group);
                }
                kill(victim.pid);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Splits processes into the chosen with their descendants, and the rest.
fn with_descendants(all: Vec<Process>, chosen: impl Fn(&Process) -> bool) -> (Vec<Process>, Vec<Process>) {
    let (mut inside, mut outside): (Vec<_>, Vec<_>) = all.into_iter().partition(chosen);
    loop {
        let parents: HashSet<_> = inside.iter().map(|process| process.pid).collect();
        inside.extend(outside.extract_if(.., |process| parents.contains(&process.parent)));
        if inside.len() == parents.len() {
            return (inside, outside);
        }
    }
}

fn all_pids() -> HashSet<i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

// Killing fails only when the process has already ended.
fn kill(pid: i32) {
    let _ = Pid::from_raw(pid).map(|pid| rustix::process::kill_process(pid, Signal::KILL));
}

fn kill_group(group: i32) {
    let _ = Pid::from_raw(group).map(|group| rustix::process::kill_process_group(group, Signal::KILL));
}

pub(crate) fn machine_memory() -> Option<u64> {
    kilobytes(&std::fs::read_to_string("/proc/meminfo").ok()?, "MemTotal:")
}

/// Reads a line such as `MemTotal:  8 kB`, in bytes.
fn kilobytes(text: &str, label: &str) -> Option<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(label))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}
