//! Passes on what `daveloop tell` and `daveloop stop` send to a session's runs.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};

use super::inbox::MessageRouter;
use crate::process::Stop;
use crate::store::control::{self, Mailbox, Message};

/// Where the messages in one mailbox go. It is served for as long as somebody holds it.
pub struct Route {
    pub mailbox: Mailbox,
    pub router: MessageRouter,
    /// What a stop that is meant for one run alone fires.
    pub own_stop: Stop,
}

/// Dropping it ends the thread that reads the mailboxes.
pub struct MailboxPoller {
    new_routes: mpsc::Sender<Weak<Route>>,
}

impl MailboxPoller {
    pub fn start(sessions_stop: Stop) -> Self {
        let (new_routes, arrivals) = mpsc::channel::<Weak<Route>>();
        std::thread::spawn(move || {
            let mut routes = Vec::new();
            loop {
                match arrivals.recv_timeout(control::POLL) {
                    Ok(route) => routes.push(route),
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => {
                        for route in routes.iter().filter_map(Weak::upgrade) {
                            route.deliver(&sessions_stop);
                        }
                    }
                }
            }
        });
        Self { new_routes }
    }

    pub fn serve(&self, route: Route) -> Arc<Route> {
        let route = Arc::new(route);
        // Sending fails only once the thread is gone, which is after this has been dropped.
        let _ = self.new_routes.send(Arc::downgrade(&route));
        route
    }
}

impl Route {
    fn deliver(&self, sessions_stop: &Stop) {
        for message in self.mailbox.collect() {
            match message {
                Message::Tell(text) => self.router.deliver(text),
                Message::Stop => sessions_stop.request(),
                Message::StopAlone => self.own_stop.request(),
            }
        }
    }
}
