//! A page as data, which can be shown as HTML, as Markdown or in a terminal. All its text stays text.

use protocol::text::{fenced, inert};

use crate::figures::Figure;

const BAR_CELLS: u8 = 20;

pub struct Document {
    pub(super) title: String,
    pub(super) blocks: Vec<Block>,
}

pub(super) enum Block {
    Heading(String),
    Text(String),
    /// The first row heads the columns.
    Table(Vec<Vec<String>>),
    /// A chart's title, and a labelled bar for each rate.
    Chart(&'static str, Vec<(String, Figure)>),
    Diff(String),
    Output(&'static str, String),
    /// A section, which is folded away where the format allows.
    Section(String, Vec<Block>),
}

impl Document {
    pub fn markdown(&self) -> String {
        format!("# {}\n{}", escaped(&self.title), markdown(&self.blocks))
    }

    /// The headings, texts and tables, as plain text.
    pub fn plain(&self) -> String {
        self.blocks.iter().fold(format!("{}\n", self.title), |all, block| match block {
            Block::Heading(text) | Block::Text(text) => format!("{all}\n{text}\n"),
            Block::Table(rows) => format!("{all}\n{}", aligned(rows)),
            Block::Chart(..) | Block::Diff(_) | Block::Output(..) | Block::Section(..) => all,
        })
    }
}

fn aligned(rows: &[Vec<String>]) -> String {
    let width = |at: usize| rows.iter().filter_map(|row| Some(row.get(at)?.chars().count())).max().unwrap_or(0);
    rows.iter().fold(String::new(), |all, row| {
        let cells =
            row.iter().enumerate().map(|(at, cell)| format!("{:1$}", cell.replace('\n', " "), width(at).min(60)));
        format!("{all}  {}\n", cells.collect::<Vec<_>>().join("  ").trim_end())
    })
}

fn markdown(blocks: &[Block]) -> String {
    let of_block = |block: &Block| match block {
        Block::Heading(text) => format!("## {}\n", escaped(text)),
        Block::Text(text) => format!("{}\n", escaped(text)),
        Block::Table(rows) => table(rows),
        Block::Chart(title, bars) => {
            let line = |(label, figure): &(String, Figure)| format!("{label:8} {} {}", bar(figure.value), figure.text);
            let lines: Vec<_> = bars.iter().map(line).collect();
            format!("{title}:\n\n{}\n", fenced("text", &lines.join("\n")))
        }
        Block::Diff(diff) => format!("{}\n", fenced("diff", &inert(diff))),
        Block::Output(title, text) => format!("{title}:\n\n{}\n", fenced("text", &inert(text))),
        Block::Section(title, blocks) => format!("### {}\n{}", escaped(title), markdown(blocks)),
    };
    blocks.iter().fold(String::new(), |all, block| all + "\n" + &of_block(block))
}

fn table(rows: &[Vec<String>]) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut lines: Vec<_> = rows.iter().map(|row| line(row.iter().map(|cell| escaped(cell)).collect())).collect();
    if let Some(head) = rows.first() {
        lines.insert(1, line(vec!["---".into(); head.len()]));
    }
    lines.concat()
}

fn bar(rate: Option<f64>) -> String {
    let is_full = |cell: u8| rate.is_some_and(|rate| rate * f64::from(BAR_CELLS) >= f64::from(cell) + 0.5);
    (0..BAR_CELLS).map(|cell| if is_full(cell) { '█' } else { '░' }).collect()
}

/// The text on one line, with nothing that Markdown would take for markup.
fn escaped(text: &str) -> String {
    let mut shown = String::new();
    for character in inert(text).replace('\n', " ").chars() {
        if "\\`*_[]<>|#&~$".contains(character) {
            shown.push('\\');
        }
        shown.push(character);
    }
    shown
}
