//! Carries what the user types, or sends with `daveloop tell`, to the runs that are at work.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

/// One for each session. A message that comes between two runs waits for the second.
#[derive(Clone, Default)]
pub struct MessageRouter(Arc<Mutex<Lines>>);

#[derive(Default)]
struct Lines {
    listeners: Vec<UnboundedSender<String>>,
    waiting: Vec<String>,
}

impl MessageRouter {
    pub fn deliver(&self, text: String) {
        let mut lines = self.lines();
        lines.listeners.retain(|listener| listener.send(text.clone()).is_ok());
        if lines.listeners.is_empty() {
            lines.waiting.push(text);
        }
    }

    pub fn open_inbox(&self, keyboard: Option<watch::Receiver<()>>) -> Inbox {
        let (listener, messages) = unbounded_channel();
        let mut lines = self.lines();
        for text in lines.waiting.drain(..) {
            // Sending fails only once `messages` is gone.
            let _ = listener.send(text);
        }
        lines.listeners.push(listener);
        Inbox { messages, keyboard, router: self.clone() }
    }

    fn lines(&self) -> MutexGuard<'_, Lines> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// One run's messages from the user.
pub struct Inbox {
    pub messages: UnboundedReceiver<String>,
    /// Closes when the [`Keyboard`] is dropped. `None` if the run may not wait for an answer.
    keyboard: Option<watch::Receiver<()>>,
    router: MessageRouter,
}

impl Inbox {
    pub fn somebody_can_answer(&self) -> bool {
        self.keyboard.as_ref().is_some_and(|keyboard| keyboard.has_changed().is_ok())
    }

    /// The next message. `None` once nobody can type any more.
    pub async fn answer(&mut self) -> Option<String> {
        let keyboard = self.keyboard.as_mut()?;
        tokio::select! {
            biased;
            answer = self.messages.recv() => answer,
            _ = keyboard.changed() => None,
        }
    }
}

impl Drop for Inbox {
    /// A message that came too late for this run goes to the next.
    fn drop(&mut self) {
        self.messages.close();
        let mut lines = self.router.lines();
        lines.listeners.retain(|listener| !listener.is_closed());
        if lines.listeners.is_empty() {
            while let Ok(text) = self.messages.try_recv() {
                lines.waiting.push(text);
            }
        }
    }
}

/// Passes on what the user types, for as long as it exists.
pub struct Keyboard {
    router: MessageRouter,
    open: watch::Sender<()>,
}

impl Keyboard {
    pub fn new(router: MessageRouter) -> Self {
        Self { router, open: watch::Sender::new(()) }
    }

    /// Closes when the keyboard is dropped.
    pub fn presence(&self) -> watch::Receiver<()> {
        self.open.subscribe()
    }

    pub fn typed(&self, line: &str) {
        self.router.deliver(line.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_no_run_has_read_waits_for_the_next() {
        let router = MessageRouter::default();
        router.deliver("early".into());
        let mut first = router.open_inbox(None);
        assert_eq!(first.messages.try_recv().as_deref(), Ok("early"));
        router.deliver("late".into());
        drop(first);
        router.deliver("between".into());

        let mut second = router.open_inbox(None);
        assert_eq!(second.messages.try_recv().as_deref(), Ok("late"));
        assert_eq!(second.messages.try_recv().as_deref(), Ok("between"));
        assert!(second.messages.try_recv().is_err());
    }
}
