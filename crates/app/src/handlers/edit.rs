//! Has the person edit the spec or the plan that waits.

use engine::Driver;
use protocol::text::decode;
use protocol::{Cause, Command, Plan, Problem};

use super::Context;
use crate::files;

const MAX_BYTES: usize = 16 << 20;

/// The draft is a file that outlasts a crash or a refusal, so that no edit is lost.
pub(crate) fn edit_draft(cx: Context<'_>, driver: &Driver<'_>) -> Result<(), Problem> {
    let run = driver.run().clone();
    let by = cx.engine.person();
    let (ending, before) = match (run.awaits(), run.preparation.spec, run.preparation.plan) {
        (Some(Cause::Detail | Cause::Spec), Some(spec), _) => ("md", spec),
        (Some(Cause::Plan), _, Some(plan)) => {
            ("json", serde_json::to_string_pretty(&Plan { spec: None, ..plan }).map_err(Problem::fault)? + "\n")
        }
        // The run refuses this, and says why there is nothing to edit.
        _ => return driver.obey(Command::Edit { text: String::new(), by }),
    };
    let folder = cx.config.platform.home.join("drafts");
    let draft = folder.join(format!("{}-{}.{ending}", driver.id(), run.agent_round));
    if !draft.exists() {
        std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&draft, &before)).map_err(Problem::fault)?;
    }

    cx.frontend.edit(&draft)?;
    let text = decode(&files::read(&draft, MAX_BYTES).map_err(Problem::usage)?);
    if text == before {
        cx.frontend.note("nothing was changed");
    } else {
        let remedy = "Your edit is kept, and `devagent edit` opens it again.";
        driver.obey(Command::Edit { text, by }).map_err(|problem| problem.with_remedy(remedy))?;
    }
    let _ = std::fs::remove_file(draft);
    Ok(())
}
