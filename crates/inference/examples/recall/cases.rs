//! The sets of cases, and the other memories that they are stored among.

pub struct Set {
    /// Each query, with the memory that it should find, if any.
    pub queries: Vec<(String, Option<String>)>,
    pub others: Vec<String>,
}

impl Set {
    pub fn named(name: &str, fix_only: bool) -> Option<Self> {
        match name {
            "tuning" => Some(Self::of_sentences(include_str!("tuning.tsv"), fix_only)),
            "held_out" => Some(Self::of_sentences(include_str!("held_out.tsv"), fix_only)),
            "steps_tuning" => Some(Self::of_steps(include_str!("steps_tuning.tsv"))),
            "steps_test" => Some(Self::of_steps(include_str!("steps_test.tsv"))),
            _ => None,
        }
    }

    fn of_sentences(table: &str, fix_only: bool) -> Self {
        let remembered = |rest: &str| rest.split('\t').skip(usize::from(fix_only)).collect::<Vec<_>>().join(" ");
        let case = |line: &str| match line.split_once('\t') {
            Some((query, rest)) => (query.to_owned(), Some(remembered(rest))),
            None => (line.to_owned(), None),
        };
        Self { queries: lines(table).map(case).collect(), others: others().map(str::to_owned).collect() }
    }

    /// Worded as the engine words them. So are the other fixes, or the form alone would give the answer away.
    fn of_steps(table: &str) -> Self {
        let case = |line: &str| match line.replace("\\n", "\n").split('\t').collect::<Vec<_>>()[..] {
            [goal, defect, old_goal, old_defect, fix] => {
                (format!("{goal}\n{defect}"), Some(stored(old_goal, old_defect, fix)))
            }
            ref unrelated => (unrelated.join("\n"), None),
        };
        let (goals, count) = (lines(include_str!("goals.txt")).collect::<Vec<_>>(), others().count());
        let other = |(at, text): (usize, &str)| match text.split_once("; ") {
            Some((defect, fix)) => stored(goals[at * goals.len() / count], defect, fix),
            None => text.to_owned(),
        };
        Self { queries: lines(table).map(case).collect(), others: others().enumerate().map(other).collect() }
    }
}

fn stored(goal: &str, defect: &str, fix: &str) -> String {
    format!("Defect: {defect}\nIn: {goal}\nThe fix that worked: {fix}")
}

fn others() -> impl Iterator<Item = &'static str> {
    lines(include_str!("others.txt"))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.starts_with('#'))
}
