//! Delivers the messages of `daveloop tell` and `daveloop stop` to a session's runs.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};

use super::inbox::MessageRouter;
use crate::process::Stop;
use crate::store::control::{self, ControlMessage, Mailbox};

/// A mailbox and the destinations of its messages. The mailbox is polled for as long as an `Arc` of the route exists.
pub struct MailboxRoute {
    pub mailbox: Mailbox,
    pub router: MessageRouter,
    /// Fired by a request to stop only this run.
    pub own_stop: Stop,
}

/// Owns the thread that polls the mailboxes. Dropping the poller ends the thread.
pub struct MailboxPoller {
    new_routes: mpsc::Sender<Weak<MailboxRoute>>,
}

impl MailboxPoller {
    pub fn start(session_stop: Stop) -> Self {
        let (new_routes, arrivals) = mpsc::channel::<Weak<MailboxRoute>>();
        std::thread::spawn(move || {
            let mut routes = Vec::new();
            loop {
                match arrivals.recv_timeout(control::POLL_INTERVAL) {
                    Ok(route) => routes.push(route),
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        for route in routes.iter().filter_map(Weak::upgrade) {
                            route.deliver(&session_stop);
                        }
                    }
                }
            }
        });
        Self { new_routes }
    }

    pub fn serve(&self, route: MailboxRoute) -> Arc<MailboxRoute> {
        let route = Arc::new(route);
        // Sending cannot fail, because the thread runs until the poller is dropped.
        let _ = self.new_routes.send(Arc::downgrade(&route));
        route
    }
}

impl MailboxRoute {
    fn deliver(&self, session_stop: &Stop) {
        for message in self.mailbox.collect() {
            match message {
                ControlMessage::Tell(text) => self.router.deliver(text),
                ControlMessage::Stop => session_stop.request(),
                ControlMessage::StopAlone => self.own_stop.request(),
            }
        }
    }
}
