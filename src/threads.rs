//! Running long work that forks and joins often.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use rayon::Yield;

/// The looks for work, in a row, after which a waiting thread is left to sleep; a few milliseconds in all.
const PATIENCE: usize = 10_000;

/// Runs `work` inside the thread pool, and keeps one other thread awake for its parallel steps.
///
/// Waking a thread takes longer than a short step does, and a scheduler may put one that mostly sleeps on the core
/// of the thread that wakes it, where it is no help at all.
pub(crate) fn in_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    struct SetOnDrop<'a>(&'a AtomicBool);

    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }

    let is_done = &AtomicBool::new(false);
    rayon::scope(|scope| {
        let owner = rayon::current_thread_index();
        scope.spawn(move |_| {
            // The thread that runs this may be one that others are waiting for, so its patience must end.
            let mut idle = 0;
            while idle < PATIENCE && !is_done.load(Relaxed) && rayon::current_thread_index() != owner {
                idle = if rayon::yield_now() == Some(Yield::Executed) { 0 } else { idle + 1 };
                thread::yield_now();
            }
        });
        let _finish = SetOnDrop(is_done);
        work()
    })
}
