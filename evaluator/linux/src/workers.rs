//! Threads for large batches and for the disk's syncs, where the runtime has real ones.

use std::{
    io,
    sync::{
        Arc, Barrier, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    thread,
};

use crate::{memory, pages::lock, system};

type Task = Box<dyn FnOnce() + Send>;
/// Gives each thread its own cover work, of which one call does some microseconds.
type Cover = Box<dyn Fn() -> Box<dyn FnMut()> + Send + Sync>;

pub struct Workers {
    tasks: mpsc::Sender<Task>,
    shared: Arc<Shared>,
    pub count: usize,
}

struct Shared {
    queue: Mutex<mpsc::Receiver<Task>>,
    started: Barrier,
    cover: OnceLock<Cover>,
    is_covering: AtomicBool,
}

impl Workers {
    /// Threads that give way to the one that ticks.
    pub fn for_computing(count: usize) -> io::Result<Self> {
        Self::start(count, || {
            system::yield_to_ticks();
            memory::wipe_at_once_on_this_thread();
        })
    }

    /// One thread that gives way to nobody, so that when it makes a call shows no work.
    pub fn for_waiting() -> io::Result<Self> {
        Self::start(1, || {})
    }

    /// Returns once every thread has started, so that the sandbox can follow.
    fn start(count: usize, set_up: fn()) -> io::Result<Self> {
        let (tasks, queue) = mpsc::channel::<Task>();
        let shared = Arc::new(Shared {
            queue: Mutex::new(queue),
            started: Barrier::new(count + 1),
            cover: OnceLock::new(),
            is_covering: AtomicBool::new(false),
        });
        for _ in 0..count {
            let shared = shared.clone();
            thread::Builder::new().spawn(move || {
                set_up();
                shared.started.wait();
                shared.work();
            })?;
        }
        shared.started.wait();
        Ok(Self { tasks, shared, count })
    }

    pub fn run(&self, task: Task) {
        self.tasks.send(task).expect("the workers outlive their queue");
    }

    pub fn set_cover(&self, cover: Cover) {
        _ = self.shared.cover.set(cover);
    }

    /// While this is on, a thread without a task does cover work and never sleeps.
    pub fn cover(&self, is_on: bool) {
        if self.shared.is_covering.swap(is_on, SeqCst) != is_on && is_on && self.count > 0 {
            // One thread sleeps on the queue, and the others on its lock.
            self.run(Box::new(|| {}));
        }
    }
}

impl Shared {
    fn work(&self) {
        let mut own_cover = None;
        loop {
            let queue = lock(&self.queue);
            let cover = self.cover.get().filter(|_| self.is_covering.load(SeqCst));
            let task = if cover.is_some() { queue.try_recv().ok() } else { queue.recv().ok() };
            drop(queue);
            match (task, cover) {
                (Some(task), _) => task(),
                (None, Some(cover)) => own_cover.get_or_insert_with(cover)(),
                (None, None) => return,
            }
        }
    }
}
