//! The commands that are no request to the app, and that a chat takes too.

use app::{Abort, Exit};
use protocol::Problem;

use super::action::Tool;
use super::context::Context;
use super::{eval, manual, search};

pub(super) async fn run(cx: &Context, tool: Tool) -> Result<Exit, Problem> {
    let ended = match tool {
        Tool::Manual(manual) => return manual::run(&manual, cx.console),
        Tool::Search(search) => return Box::pin(search::run(cx, &search)).await,
        Tool::Eval(command) => cx.signals()?.interrupt.guard(Box::pin(eval::run(cx, *command))).await,
        Tool::Doctor => {
            let examining = async { Ok(app::doctor::examine(&cx.invocation, &cx.platform, cx.frontend()).await) };
            cx.signals()?.interrupt.guard(Box::pin(examining)).await
        }
    };
    ended.or_else(Abort::into_exit)
}
