//! Jobs on many threads, from many callers.

use std::sync::Barrier;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use super::board::Seat;
use super::crew::POLLING;
use super::tasks::Deal;
use super::*;
use crate::testing::Random;

fn assert_covers_once(pool: &Pool, items: usize, grain: usize) {
    let visits: Vec<AtomicU8> = (0..items).map(|_| AtomicU8::new(0)).collect();
    pool.for_ranges(items, grain, |range| {
        assert!(range.len() >= grain.min(items));
        visits[range].iter().for_each(|count| _ = count.fetch_add(1, Relaxed));
    });
    assert!(visits.iter().all(|count| count.load(Relaxed) == 1));
}

#[test]
fn several_callers_each_cover_their_items_once() {
    for threads in [0, 1, 2, 5, 23, 192] {
        let pool = &Pool::new(threads);
        thread::scope(|scope| {
            for grain in [0, 1, 2, 3, 7, 40] {
                scope.spawn(move || (0..400).for_each(|n| assert_covers_once(pool, n, grain)));
            }
        });
    }
}

#[test]
fn every_task_is_taken_once_whichever_threads_come_and_in_any_order() {
    let mut random = Random::new(16);
    let seats = Vec::from_iter((0..200).map(|_| Seat::default()));
    for number in 1..2000 {
        let ranks = 1 + random.below(seats.len());
        let tasks = ranks + random.pick(&[0, 1, 50, 500]);
        let deal = Deal { number, tasks: tasks as u32, ranks: ranks as u32 };
        let rarity = random.pick(&[1, 2, 10, 1000]);
        let present = (0..ranks).filter(|&rank| rank == 0 || random.below(rarity) == 0);
        let mut threads = Vec::from_iter(present.map(|rank| Tasks::shared(deal, &seats, rank)));
        let mut taken = Vec::new();
        while !threads.is_empty() {
            let thread = random.below(threads.len());
            match threads[thread].next() {
                Some(task) => taken.push(task),
                None => _ = threads.swap_remove(thread),
            }
        }
        taken.sort_unstable();
        assert!(taken.into_iter().eq(0..tasks), "{tasks} tasks on {ranks} ranks");
    }
}

#[test]
fn a_few_threads_share_the_tasks_of_the_absent() {
    let seats = Vec::from_iter((0..64).map(|_| Seat::default()));
    let deal = Deal { number: 1, tasks: 256, ranks: 64 };
    let mut threads = [0, 1, 2, 3, 4].map(|rank| Tasks::shared(deal, &seats, rank));
    let take_a_turn = |_: &usize| threads.iter_mut().filter_map(Iterator::next).count() > 0;
    assert_eq!((0..).take_while(take_a_turn).count(), 256usize.div_ceil(5));
}

#[test]
fn sleeping_workers_all_wake_up_and_keep_their_shares() {
    let pool = Pool::new(70);
    while !(0..69).all(|worker| pool.crew.is_asleep(worker)) {
        thread::sleep(POLLING);
    }
    let [first, second] = [(); 2].map(|()| {
        let (all, owners) = (Barrier::new(70), Mutex::new(vec![None; 70]));
        pool.run(70, 70, |tasks| {
            all.wait();
            for task in tasks {
                all.wait();
                owners.lock().unwrap()[task] = Some(thread::current().id());
            }
        });
        owners.into_inner().unwrap()
    });
    assert!(first.iter().all(Option::is_some) && first == second);
}

#[test]
fn each_caller_gets_workers_while_the_others_run() {
    let (pool, all) = (Pool::new(13), Barrier::new(4 * 4));
    let (met, callers) = (AtomicU8::new(0), 0..4);
    let meet = |_| {
        all.wait();
        met.fetch_add(1, Relaxed);
    };
    thread::scope(|scope| callers.for_each(|_| _ = scope.spawn(|| pool.for_ranges(4, 1, meet))));
    assert_eq!(met.into_inner(), 4 * 4);
}

#[test]
fn a_worker_joins_a_second_caller_when_it_is_free() {
    let pool = Pool::new(2);
    let (first_job, second_job) = (Barrier::new(3), Barrier::new(2));
    thread::scope(|scope| {
        scope.spawn(|| pool.for_ranges(2, 1, |_| (0..2).for_each(|_| _ = first_job.wait())));
        first_job.wait();
        let threads = Mutex::new(Vec::new());
        pool.run(2, 2, |tasks| {
            if tasks.thread == 0 {
                first_job.wait();
            }
            second_job.wait();
            threads.lock().unwrap().push(tasks.thread);
            tasks.for_each(drop);
        });
        assert_eq!(threads.into_inner().unwrap().len(), 2);
    });
}

#[test]
fn pools_of_one_size_are_shared() {
    let [first, other, second] = [3, 4, 3].map(Pool::shared);
    assert!(Arc::ptr_eq(&first, &second));
    assert_eq!([first.threads(), other.threads()], [3, 4]);
}
