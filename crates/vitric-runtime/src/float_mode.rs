//! The floating-point mode that compiled code assumes: round to nearest, denormals kept, no traps.

use std::marker::PhantomData;

use crate::processor::{self, Mode, STANDARD_MODE, STICKY_FLAGS};

/// Keeps this thread in the standard mode, and gives it its own mode back when dropped.
#[must_use]
pub struct FloatMode {
    previous: Option<Mode>,
    on_this_thread: PhantomData<*const ()>,
}

impl FloatMode {
    #[inline]
    pub fn standard() -> Self {
        // Writing the register is slow and rarely needed.
        let previous = Some(processor::mode()).filter(|mode| mode & !STICKY_FLAGS != STANDARD_MODE);
        if previous.is_some() {
            processor::set_mode(STANDARD_MODE);
        }
        Self { previous, on_this_thread: PhantomData }
    }
}

impl Drop for FloatMode {
    #[inline]
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            processor::set_mode(previous);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pool;

    #[test]
    fn tasks_get_the_standard_mode_and_the_caller_gets_its_own_back() {
        let flush_to_zero = STANDARD_MODE | processor::FLUSH_TO_ZERO;
        let mode = || processor::mode() & !STICKY_FLAGS;
        processor::set_mode(flush_to_zero);
        let seen = Pool::new(Some(3)).map(vec![(); 30], |()| {
            std::thread::sleep(std::time::Duration::from_micros(200));
            mode()
        });
        let afterwards = mode();
        processor::set_mode(STANDARD_MODE);
        assert_eq!((seen, afterwards), (vec![STANDARD_MODE; 30], flush_to_zero));
    }
}
