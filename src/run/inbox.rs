//! Delivers what the user types, or sends with `daveloop tell`, to the runs in progress.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

/// Sends each message to every open inbox. A message that arrives between two runs is held for the second.
#[derive(Clone, Default)]
pub struct MessageRouter(Arc<Mutex<RouterState>>);

#[derive(Default)]
struct RouterState {
    listeners: Vec<UnboundedSender<String>>,
    waiting: Vec<String>,
}

impl MessageRouter {
    pub fn deliver(&self, text: String) {
        let mut state = self.state();
        state.listeners.retain(|listener| listener.send(text.clone()).is_ok());
        if state.listeners.is_empty() {
            state.waiting.push(text);
        }
    }

    pub fn open_inbox(&self, keyboard: Option<watch::Receiver<()>>) -> Inbox {
        let (listener, messages) = unbounded_channel();
        let mut state = self.state();
        for text in state.waiting.drain(..) {
            // Sending fails only once `messages` is gone.
            let _ = listener.send(text);
        }
        state.listeners.push(listener);
        Inbox { messages, keyboard, router: self.clone() }
    }

    fn state(&self) -> MutexGuard<'_, RouterState> {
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
    pub fn user_can_answer(&self) -> bool {
        self.keyboard.as_ref().is_some_and(|keyboard| keyboard.has_changed().is_ok())
    }

    /// Waits for the next message. Returns `None` once the keyboard is gone.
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
    /// Returns unread messages to the router, so that the next run gets them.
    fn drop(&mut self) {
        self.messages.close();
        let mut state = self.router.state();
        state.listeners.retain(|listener| !listener.is_closed());
        if state.listeners.is_empty() {
            while let Ok(text) = self.messages.try_recv() {
                state.waiting.push(text);
            }
        }
    }
}

/// Forwards what the user types to the router. Runs can wait for an answer only while the keyboard exists.
pub struct Keyboard {
    router: MessageRouter,
    open: watch::Sender<()>,
}

impl Keyboard {
    pub fn new(router: MessageRouter) -> Self {
        Self { router, open: watch::Sender::new(()) }
    }

    /// Returns a channel that closes when the keyboard is dropped.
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
