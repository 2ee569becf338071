//! Threads for large batches and for the disk's syncs, where the runtime has real ones.

use std::{
    io,
    sync::{Arc, Barrier, Mutex, mpsc},
    thread,
};

use crate::system;

type Task = Box<dyn FnOnce() + Send>;

pub struct Workers {
    tasks: mpsc::Sender<Task>,
    pub count: usize,
}

impl Workers {
    /// Threads that give way to the one that ticks.
    pub fn for_computing(count: usize) -> io::Result<Self> {
        Self::start(count, system::yield_to_ticks)
    }

    /// One thread that gives way to nobody, so that when it makes a call shows no work.
    pub fn for_waiting() -> io::Result<Self> {
        Self::start(1, || {})
    }

    /// Returns once every thread has started, so that the sandbox can follow.
    fn start(count: usize, set_up: fn()) -> io::Result<Self> {
        let (tasks, queue) = mpsc::channel::<Task>();
        let shared = Arc::new((Mutex::new(queue), Barrier::new(count + 1)));
        for _ in 0..count {
            let shared = shared.clone();
            thread::Builder::new().spawn(move || {
                let (queue, started) = &*shared;
                set_up();
                started.wait();
                while let Some(task) = queue.lock().ok().and_then(|queue| queue.recv().ok()) {
                    task();
                }
            })?;
        }
        shared.1.wait();
        Ok(Self { tasks, count })
    }

    pub fn run(&self, task: Task) {
        self.tasks.send(task).expect("the workers outlive their queue");
    }
}
