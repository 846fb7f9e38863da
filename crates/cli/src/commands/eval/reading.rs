//! `eval report`, `compare` and `review`: the commands that read results.

use std::io::IsTerminal;
use std::path::Path;

use app::Exit;
use eval::review::{BlindPatch, CRITERIA, Reviewer, Reviews, folder_for};
use eval::{Dataset, Results, ratings, report};
use protocol::Problem;
use protocol::text::count;
use serde_json::json;

use super::{Context, typed};
use crate::args::eval::{Format, Report, Review};
use crate::console::{BOLD, Console, DIM, PLAIN, Page};
use crate::render;

pub(super) fn report(
    cx: &Context,
    Report { results: path, format, output, satisfaction }: Report,
) -> Result<Exit, Problem> {
    let results = Results::load(&path)?;
    let reviews = Reviews::load(&folder_for(&path), &results)?;
    let made = report::report(&results, &reviews, satisfaction.then(|| ratings::satisfaction(&cx.platform.home, None)));
    let is_html = output
        .as_ref()
        .and_then(|path| path.extension())
        .is_some_and(|extension| extension == "html" || extension == "htm");
    let mut text = match format.unwrap_or(if is_html { Format::Html } else { Format::Md }) {
        Format::Html => made.document.html(),
        Format::Md => made.document.markdown(),
    };
    if let Some(output) = &output {
        if output.canonicalize().ok() == path.canonicalize().ok() {
            return Err(Problem::usage("the report would replace the results").with_remedy("Name another --output."));
        }
        eval::write_whole(output, &text)?;
        text = format!("Wrote {}.\n", output.display());
    }
    let json = json!({"type": "report", "output": output, "summary": results.summary(), "targets": made.targets,
                      "reviews": reviews});
    cx.console.result(Page::default().put(PLAIN, text), &json);
    Ok(Exit::Done)
}

pub(super) fn compare(cx: &Context, a: &Path, b: &Path) -> Result<Exit, Problem> {
    let comparison = report::compare(&Results::load(a)?, &Results::load(b)?);
    cx.console.result(Page::default().put(PLAIN, comparison.document.plain()), &typed("comparison", &comparison));
    Ok(Exit::Done)
}

pub(super) async fn review(cx: &Context, Review { results: path, reviewer, dataset }: Review) -> Result<Exit, Problem> {
    let results = Results::load(&path)?;
    let folder = folder_for(&path);
    let Some(name) = reviewer else {
        let reviews = Reviews::load(&folder, &results)?;
        let mut page = Page::default();
        page.put(PLAIN, report::of_reviews(&reviews).plain()).line(DIM, "\nTo rate, pass --reviewer NAME.");
        cx.console.result(&page, &typed("reviews", &reviews));
        return Ok(Exit::Done);
    };
    if Console::is_chat() {
        return Err(Problem::usage("a review needs the keyboard to itself").with_remedy("Start it outside the chat."));
    }
    let dataset = Dataset::load(dataset.as_ref().unwrap_or(&results.dataset))?;
    let mut reviewer = Reviewer::open(&folder, &name)?;
    let due = reviewer.due(&results, &dataset);
    let mut left = 0;
    for (at, patch_to_rate) in due.iter().enumerate() {
        show(patch_to_rate, at, due.len());
        let Some(scores) = scores().await? else {
            left = due.len() - at;
            break;
        };
        reviewer.rate(patch_to_rate, scores)?;
    }
    // The means would tell this reviewer what the others think.
    let rated = due.len() - left;
    let line = format!("\n{} saved in {}, and {left} left.", count(rated, "rating"), folder.display());
    cx.console.result(Page::default().line(PLAIN, line), &json!({"type": "rated", "rated": rated, "left": left}));
    Ok(Exit::Done)
}

fn show(patch_to_rate: &BlindPatch, at: usize, of: usize) {
    let mut page = Page::default();
    page.line(BOLD, format!("\nPatch {} of {of}", at + 1)).line(PLAIN, format!("\n{}\n", patch_to_rate.request));
    render::unified(&mut page, &patch_to_rate.patch);
    Console::progress(&page);
}

/// `None` once the reviewer stops.
async fn scores() -> Result<Option<[u8; 4]>, Problem> {
    let question = format!("From 1 to 5, {} (such as 4 5 3 5; q stops):", CRITERIA.join(", "));
    loop {
        let Some(typed) = Console::ask(&question).await.filter(|typed| typed != "q") else { return Ok(None) };
        match Reviewer::scores(typed.trim_start_matches('\u{feff}')) {
            Some(scores) => return Ok(Some(scores)),
            None if std::io::stdin().is_terminal() => {}
            // The lines after it would go to the wrong patches.
            None => {
                let problem = Problem::usage("a line of the input is not four ratings from 1 to 5");
                return Err(problem.with_remedy("The ratings before it are saved."));
            }
        }
    }
}
