//! Where a run works, and how its fix reaches the user. The two are independent of each other.

use serde::{Deserialize, Serialize};

/// Where the agent edits files and the tests run. It is stored as the boolean `isolated`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum Place {
    #[default]
    UsersFolder,
    PrivateCopy,
}

impl Place {
    pub fn is_users_folder(&self) -> bool {
        *self == Self::UsersFolder
    }
}

impl From<bool> for Place {
    fn from(isolated: bool) -> Self {
        if isolated { Self::PrivateCopy } else { Self::UsersFolder }
    }
}

impl From<Place> for bool {
    fn from(place: Place) -> Self {
        place == Place::PrivateCopy
    }
}

/// What happens to a fix once it has been accepted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    /// It ends up in the user's folder, uncommitted. A fix that was made in a private copy is merged into the folder.
    Folder,
    /// It ends up in the user's folder, and is committed to the branch that is checked out there.
    Commit,
    /// It stays in the run's snapshots until the user asks for it, as with `daveloop apply`.
    OnRequest,
    /// It is committed to a new branch.
    Branch,
    /// It is committed to a new branch, which is pushed and gets a pull request.
    PullRequest,
}

impl Delivery {
    pub fn reaches_users_folder(self) -> bool {
        matches!(self, Self::Folder | Self::Commit)
    }

    pub fn makes_commit(self) -> bool {
        self == Self::Commit || self.makes_branch()
    }

    pub fn makes_branch(self) -> bool {
        matches!(self, Self::Branch | Self::PullRequest)
    }
}
