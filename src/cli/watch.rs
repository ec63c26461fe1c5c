//! The live view of runs that another process works on, for `daveloop wait`.

use super::printing;
use crate::model::header::Header;
use crate::model::ids::RunId;
use crate::model::units::Count;
use crate::store::RecordsDir;
use crate::store::watching::Watcher;
use crate::view::{Detail, Screen, SideBySide, Terminal, View};

pub struct LiveView<'a> {
    records_dir: &'a RecordsDir,
    /// The runs that have not ended yet, in the order of their queue.
    runs: Vec<(RunId, Watcher)>,
    layout: WatchLayout,
    is_queue: bool,
}

enum WatchLayout {
    /// The runs work one after another, and share this view.
    OneAtATime(Box<Terminal>),
    /// There is a view for each of `runs`.
    SideBySide(Vec<Box<dyn View>>),
}

impl<'a> LiveView<'a> {
    /// Starts to watch those of `ids` that are live. `header` can belong to any of them.
    pub fn open(records_dir: &'a RecordsDir, header: &Header, ids: &[RunId], screen: &Screen) -> Self {
        let live = ids.iter().filter(|id| records_dir.is_live(id));
        let runs: Vec<_> = live.map(|id| (id.clone(), Watcher::start(&records_dir.run_dir(id)))).collect();
        let layout = match header.settings.jobs {
            Some(Count(jobs)) if jobs > 1 && ids.len() > 1 => {
                let board = SideBySide::new(screen.clone(), Detail::Normal, runs.len(), jobs as usize);
                WatchLayout::SideBySide(runs.iter().map(|(id, _)| Box::new(board.view(id)) as _).collect())
            }
            _ => WatchLayout::OneAtATime(Box::new(Terminal::new(screen.clone(), Detail::Normal, &printing::here()))),
        };
        Self { records_dir, runs, layout, is_queue: ids.len() > 1 }
    }

    /// Shows what has happened since the last call.
    pub fn catch_up(&mut self) {
        let mut index = 0;
        while let Some((id, watcher)) = self.runs.get_mut(index) {
            let view: &mut dyn View = match &mut self.layout {
                WatchLayout::OneAtATime(terminal) => terminal.as_mut(),
                WatchLayout::SideBySide(views) => views[index].as_mut(),
            };
            // This is asked first, so that the last events of a run that is just ending are not missed.
            let is_live = self.records_dir.is_live(id);
            watcher.read_new(|source, event, state| match source {
                Some(source) => view.show_attempt_event(source, event, state),
                None => view.show(event, state),
            });
            // The caller shows the ending of a run that is alone.
            if !is_live
                && self.is_queue
                && let Ok(ended) = self.records_dir.observe_masked(id)
            {
                view.finish(&ended);
            }
            view.flush();
            match &mut self.layout {
                WatchLayout::OneAtATime(_) if is_live => return,
                WatchLayout::SideBySide(_) if is_live => {
                    index += 1;
                    continue;
                }
                WatchLayout::SideBySide(views) => drop(views.remove(index)),
                WatchLayout::OneAtATime(_) => {}
            }
            self.runs.remove(index);
        }
    }
}
