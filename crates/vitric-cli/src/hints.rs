//! What to try after a refusal.

use vitric::ErrorKind;

/// Where the message does not say so itself. `inputs_are_made_up` if the command got as far as that.
pub fn after(kind: ErrorKind, message: &str, inputs_are_made_up: bool) -> Option<&'static str> {
    Some(match kind {
        _ if message.contains("--shape") || message.contains("--value") => return None,
        ErrorKind::Model | ErrorKind::Value | ErrorKind::Run if inputs_are_made_up => {
            "the inputs were made up, and may be at fault; give their sizes with --shape NAME=SIZES, or real ones with --input NAME=FILE"
        }
        ErrorKind::Io => "check the path, and your permissions there",
        ErrorKind::Model if message.starts_with("cannot load") => {
            "download or export the model again, with any files of weights beside it"
        }
        ErrorKind::Model => "`vitric inspect MODEL --check` tells whether the model or the inputs are at fault",
        ErrorKind::Unsupported if message.contains("operators") => {
            "docs/operators.md lists what is supported; export the model without these, or cut it before them with onnx.utils.extract_model"
        }
        ErrorKind::Unsupported | ErrorKind::Device if message.contains("GPU") || message.contains("Vulkan") => {
            "`vitric devices` lists the GPUs; without --target, the model runs on this processor"
        }
        ErrorKind::Value => "`vitric inspect MODEL` shows the inputs that the model takes",
        ErrorKind::Run => "check the inputs' values; --keep NAME shows one from inside the model",
        ErrorKind::Memory => "try smaller inputs, --quantize int8, or a higher --max-memory",
        ErrorKind::Log => {
            "`vitric bench MODEL --profile=LOG` writes a run-time log, and --opt-report=LOG a compile-time one"
        }
        ErrorKind::Options if message.contains("pass") => {
            "`vitric --list-passes` shows the passes, and which are required"
        }
        ErrorKind::Cancelled | ErrorKind::Internal => return None,
        _ => "the command's --help lists its flags",
    })
}
