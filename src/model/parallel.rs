//! Runs blocking work on a few threads.

use std::sync::{LazyLock, Mutex, PoisonError};

const CALLS_WORTH_A_THREAD: usize = 500;
const CALLS_IN_A_FOLDER: usize = 15;
/// More threads would mostly wait for the filesystem's locks.
const MOST_THREADS: usize = 8;

/// `work` of each item, on at most `workers` threads, in the items' order.
pub fn in_parallel<I, T: Send>(
    workers: usize,
    items: I,
    work: impl Fn(I::Item) -> T + Sync,
) -> Vec<T>
where
    I: IntoIterator<IntoIter: Send>,
{
    let items = Mutex::new(items.into_iter().enumerate());
    let next = || items.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || std::iter::from_fn(next).map(|(at, item)| (at, work(item))).collect::<Vec<_>>();
    let mut done = std::thread::scope(|scope| {
        let threads: Vec<_> = (1..workers).map(|_| scope.spawn(drain)).collect();
        let mut done = drain();
        for thread in threads {
            done.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}

/// The cores that this process may use.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// How many threads should share `calls` quick calls to the filesystem.
pub fn threads_for(calls: usize) -> usize {
    match calls / CALLS_WORTH_A_THREAD {
        0 | 1 => 1,
        threads => threads.min(cores()).min(MOST_THREADS),
    }
}

/// Visits the folder `top`, then the folders that the visit returns, and so on. The folders of one
/// level are visited side by side. The results always come in the same order, parents first.
pub fn level_by_level<F: Send, T: Send, E: Send>(
    top: F,
    visit: impl Fn(F) -> Result<(T, Vec<F>), E> + Sync,
) -> Result<Vec<T>, E> {
    let (mut level, mut results) = (vec![top], Vec::new());
    while !level.is_empty() {
        let threads = threads_for(level.len() * CALLS_IN_A_FOLDER);
        for visited in in_parallel(threads, std::mem::take(&mut level), &visit) {
            let (result, folders) = visited?;
            results.push(result);
            level.extend(folders);
        }
    }
    Ok(results)
}
