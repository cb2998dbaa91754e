//! What the entry function asks of a device.

use cranelift_entity::EntityRef;
use vitric_abi::Request;
use vitric_abi::Status;
use vitric_kernel::Value;
use vitric_pass::Origin;
use vitric_plan::{Call, Plan, Space};

use super::Entry;
use crate::functions::Launcher;
use crate::index::Variables;
use crate::module::Code;

/// The shader, its workgroups and the base of its statuses.
const DISPATCH_WORDS: usize = 3;

/// Those of the longest request.
pub fn words(plan: &Plan) -> usize {
    let buffers = plan.body_calls().map(|call| call.buffers.len()).max().unwrap_or(0);
    DISPATCH_WORDS + buffers + plan.facts.symbols().len()
}

impl Entry<'_, '_> {
    pub(super) fn request(&mut self, request: Request, arguments: &[Value]) -> Value {
        self.device.expect("the plan uses a device").request(&mut self.b, request, arguments)
    }

    /// A dispatch or a transfer. If it fails, the next wait does.
    pub(super) fn enqueue(&mut self, call: &Call, launcher: &Launcher, status_base: Status) {
        if launcher.tasks.is(0) {
            return;
        }
        if let Some(record) = self.open_record() {
            self.request(Request::Time, &[record]);
        }
        let buffers = &self.plan.buffers;
        let given = call.buffers.iter().filter(|&&id| buffers[id].space != Space::Workgroup);
        let mut words: Vec<Value> = given.map(|&id| self.pointer(id)).collect();
        let Code::Shader(shader) = launcher.code else {
            let target = &buffers[call.buffers[0]];
            words.push(self.size_value(&target.bytes()));
            self.request(if target.space == Space::Device { Request::Upload } else { Request::Download }, &words);
            return;
        };
        let head = [(shader.index() as i64).into(), launcher.tasks.clone(), i64::from(status_base).into()];
        let head: [Value; DISPATCH_WORDS] = head.map(|size| self.size_value(&size));
        words.extend(launcher.symbols.iter().map(|var| self.size_value(&var.clone().into())));
        self.request(Request::Dispatch, &[&head[..], &words].concat());
    }

    /// The device itself tells what has failed.
    pub(super) fn wait(&mut self) {
        let outcome = self.request(Request::Wait, &[]);
        let succeeded = self.is_not_null(outcome);
        self.require(succeeded, &Origin::default(), "the device has failed");
    }
}
