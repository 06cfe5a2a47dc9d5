//! Spreads the work on a large plan over the cores.

use std::thread;

/// Maps in order, on every core if there is enough to share out.
pub(crate) fn in_parallel<'a, T: Sync, R: Send>(items: &'a [T], work: impl Fn(&'a T) -> R + Sync) -> Vec<R> {
    const FEW: usize = 64;
    if items.len() <= FEW {
        return items.iter().map(work).collect();
    }
    let share = items.len().div_ceil(thread::available_parallelism().map_or(1, usize::from)).max(FEW);
    thread::scope(|scope| {
        let workers = items.chunks(share).map(|chunk| scope.spawn(|| chunk.iter().map(&work).collect::<Vec<_>>()));
        let workers: Vec<_> = workers.collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|it| std::panic::resume_unwind(it)))
            .collect()
    })
}
