//! Where a call runs, and why.

use crate::Space;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Placement {
    /// There is no device to choose, or the call is a transfer or a part of the setup.
    #[default]
    Host,
    Device,
    /// The rest stay on the host.
    Steers,
    Sorts,
    WalksTrees,
    ReadsText,
    InOrder,
    Doubles,
    PacksForHost,
    SharesState,
}

impl Placement {
    pub const ALL: [Placement; 10] = {
        use Placement::*;
        [Host, Device, Steers, Sorts, WalksTrees, ReadsText, InOrder, Doubles, PacksForHost, SharesState]
    };

    /// That of the buffers which the call can reach.
    pub fn space(self) -> Space {
        if self == Placement::Device { Space::Device } else { Space::Host }
    }

    /// `None` where nothing was decided.
    pub fn reason(self) -> Option<&'static str> {
        Some(match self {
            Placement::Host => return None,
            Placement::Device => "the device can run it",
            Placement::Steers => "it only works out a size or a condition",
            Placement::Sorts => "sorting has no form for the device",
            Placement::WalksTrees => "walking trees has no form for the device",
            Placement::ReadsText => "only the host knows the characters of strings",
            Placement::InOrder => "its elements go in order and there are too few rows to share",
            Placement::Doubles => "it needs 64-bit floats",
            Placement::PacksForHost => "it packs for a product on the CPU",
            Placement::SharesState => "it shares a state with a step on the CPU",
        })
    }
}
