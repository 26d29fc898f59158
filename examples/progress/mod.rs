//! An observer that draws an indicatif bar, for the examples that take a while.

use std::ops::ControlFlow;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use quantized_mdp::Progress;

/// The bar follows whichever task is reporting, and is cleared when its last owner is dropped.
pub fn bar() -> impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static {
    let style = ProgressStyle::with_template("{msg:10} {wide_bar} {pos}/{len}").expect("a valid template");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    move |progress| {
        bar.set_message(format!("{:?}", progress.task));
        bar.set_length(progress.total.unwrap_or(progress.done));
        bar.set_position(progress.done);
        ControlFlow::Continue(())
    }
}
