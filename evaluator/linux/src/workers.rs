//! Threads for large batches, where the runtime has real ones.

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
    /// Returns once every thread has started, so that the sandbox can follow.
    pub fn start(count: usize) -> io::Result<Self> {
        let (tasks, queue) = mpsc::channel::<Task>();
        let shared = Arc::new((Mutex::new(queue), Barrier::new(count + 1)));
        for _ in 0..count {
            let shared = shared.clone();
            thread::Builder::new().spawn(move || {
                let (queue, started) = &*shared;
                system::yield_to_ticks();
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
