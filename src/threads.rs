//! Running long work that forks and joins often.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use rayon::prelude::*;
use rayon::{ThreadPoolBuilder, Yield};

/// Below this many multiply-adds, waking other threads costs more than it saves.
pub(crate) const PARALLEL_WORK: usize = 60_000;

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

/// Runs `job` on each numbered piece, on several threads if the `work` repays it.
pub(crate) fn for_each_piece<T: Send>(
    pieces: impl Iterator<Item = T>,
    work: usize,
    job: impl Fn(usize, T) + Sync,
) {
    if work < PARALLEL_WORK || rayon::current_num_threads() == 1 {
        pieces.enumerate().for_each(|(index, piece)| job(index, piece));
    } else {
        pieces.collect::<Vec<_>>().into_par_iter().enumerate().for_each(|(index, piece)| job(index, piece));
    }
}

/// The contents of `cell`, made if need be. Making them may use the thread pool, whose other jobs may want them too, so
/// no lock is held meanwhile.
pub(crate) fn kept<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let contents = make();
        cell.get_or_init(|| contents)
    })
}

/// The same for contents that are slow to make, so that the jobs of a pool must not each make their own.
///
/// One job makes them while the others wait. It does so in a pool of its own, since while waiting for its parts it would
/// otherwise take on another job, which might wait for it in turn.
pub(crate) fn made_once<T: Send + Sync>(cell: &OnceLock<T>, make: impl FnOnce() -> T + Send) -> &T {
    if let Some(contents) = cell.get() {
        return contents;
    }
    let is_shared = rayon::current_thread_index().is_some() && rayon::current_num_threads() > 1;
    match is_shared.then(|| ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build()) {
        Some(Ok(pool)) => cell.get_or_init(|| {
            let made = thread::scope(|scope| scope.spawn(|| pool.install(make)).join());
            made.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        }),
        _ => kept(cell, make),
    }
}
