//! What the entry function asks of the host's strings.

use vitric_abi::Request;
use vitric_pass::Origin;
use vitric_plan::Call;

use super::Entry;
use crate::index::Variables;

/// Those of [`Request::Text`].
pub const WORDS: usize = 7;

impl Entry<'_, '_> {
    /// The service itself tells what has failed.
    pub(super) fn apply_to_text(&mut self, call: &Call, origin: &Origin) {
        let (plan, service) = (self.plan, self.strings.expect("the plan works on strings"));
        let stage = &plan.kernel(call).stages[0];
        let operands = stage.operands();
        let mut words = vec![self.b.index(call.kernel.as_u32().into())];
        for place in [&stage.target, operands[0], operands[operands.len() - 1]] {
            let buffer = call.buffer(place);
            words.extend([self.pointer(buffer), self.size_value(&plan.buffers[buffer].bytes())]);
        }
        let outcome = service.request(&mut self.b, Request::Text, &words);
        let succeeded = self.is_not_null(outcome);
        self.require(succeeded, origin, "its work on strings has failed");
    }
}
